//! `memleak stack`.

use anyhow::Result;

use super::args::{output::OutputArgs, socket::SocketArgs};
use crate::{
    model::{Mode, Process, Report},
    report::{Format, text::render_site},
    serve::protocol::Request,
    units::printable,
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  memleak stack 9f2c41d07ab3e655
  memleak stack 9f2c --pid 4242 --format json")]
pub struct Args {
    /// A site's id, from a report or a metric's `site` label, or the start of one
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    site: String,
    /// Look only in this process
    #[arg(long, short)]
    pid: Option<u32>,
    #[command(flatten)]
    socket: SocketArgs,
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let output = self.output.open()?;
        let request = Request::Stack { site: self.site, pid: self.pid };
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
