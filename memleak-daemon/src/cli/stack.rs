//! `memleak stack`.

use anyhow::Result;

use super::args::{
    output::OutputArgs,
    pid::{Operand, PidArgs},
    socket::SocketArgs,
};
use crate::{
    model::{Mode, Process, Report},
    report::{Format, text::render_site},
    serve::protocol::Request,
    units::printable,
};

#[derive(clap::Args)]
#[command(override_usage = "memleak stack [OPTIONS] [PID] <SITE>")]
#[command(after_help = "\
With a PID, it looks only in that process.

Examples:
  memleak stack 9f2c41d07ab3e655
  memleak stack 9f2c --pid 4242 --format json")]
pub struct Args {
    #[command(flatten)]
    site: PidArgs<false, SiteId>,
    #[command(flatten)]
    socket: SocketArgs,
    #[command(flatten)]
    output: OutputArgs,
}

struct SiteId(String);

impl Operand for SiteId {
    fn describe(arg: clap::Arg) -> Option<clap::Arg> {
        let help = "A site's id, from a report or a metric's `site` label, or the start of one";
        Some(arg.value_name("SITE").help(help))
    }

    fn parse(word: &str) -> Result<Self, String> {
        (!word.is_empty()).then(|| Self(word.to_owned())).ok_or("expected a site's id".to_owned())
    }
}

impl Args {
    pub fn run(self) -> Result<()> {
        let output = self.output.open()?;
        let request = Request::Stack { pid: self.site.get(), site: self.site.operand.0 };
        let report: Report = self.socket.client().call(&request)?;
        if output.format() != Format::Text {
            return output.write(&report);
        }
        let each = report.processes.iter().map(|process| text(process, output.colour()));
        let text = each.collect::<Vec<_>>().join("\n");
        output.write_bytes(text.as_bytes())
    }
}

fn text(process: &Process, colour: bool) -> String {
    let Process { pid, comm, mode, lost_events, .. } = process;
    let mut text = format!("{} (pid {pid}), {mode}", printable(comm));
    if *mode != Mode::Exact {
        text += ", so figures are estimates";
    }
    if *lost_events > 0 {
        text += &format!("; {lost_events} events lost");
    }
    text.push('\n');
    text.extend(process.sites.iter().map(|site| render_site(process, site, colour)));
    text
}
