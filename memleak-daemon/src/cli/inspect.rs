//! `memleak inspect`.

use anyhow::Result;

use super::{
    args::{
        format::FormatArgs,
        pid::{Operand, PidArgs},
        socket::SocketArgs,
    },
    scan,
};
use crate::{
    report::holders,
    scan::{Inspection, MOST_CONTENTS, Query},
    serve::protocol::Request,
};

#[derive(clap::Args)]
#[command(override_usage = "memleak inspect [OPTIONS] <PID|--pid <PID>> <ADDRESS>")]
#[command(after_help = "\
Examples:
  memleak inspect 4242 0x55d0c0de12a0
  memleak inspect 4242 0x55d0c0de12a0 --contents=64")]
pub struct Args {
    #[command(flatten)]
    block: PidArgs<true, Address>,
    /// Also show the block's first bytes, which may be secrets [default: 256]
    #[arg(long, value_name = "BYTES", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "256")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MOST_CONTENTS as i64))]
    contents: Option<u32>,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    socket: SocketArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let query = Query { address: self.block.operand.0, contents: self.contents };
        let request = Request::Inspect { pid: self.block.get(), query };
        let inspection: Inspection = scan::call(&self.socket.client(), &request, &mut [])?;
        self.format.print(&inspection, || holders::inspection(&inspection))
    }
}

struct Address(u64);

impl Operand for Address {
    fn describe(arg: clap::Arg) -> Option<clap::Arg> {
        let help = "Any address in the block: 0x and hexadecimal digits, or decimal";
        Some(arg.value_name("ADDRESS").help(help))
    }

    fn parse(word: &str) -> Result<Self, String> {
        let hex = word.strip_prefix("0x").or(word.strip_prefix("0X"));
        hex.map_or_else(|| word.parse(), |digits| u64::from_str_radix(digits, 16))
            .map(Self)
            .map_err(|_| "expected an address, such as 0x55d0c0de12a0".to_owned())
    }
}
