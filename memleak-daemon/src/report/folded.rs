//! Folded stacks: a line per site, outermost frame first, then its live bytes. With samples of
//! processor time, a line per stack of those, and their number.

use super::caveat;
use crate::{
    model::{Frame, Language, Process, Report, cpu::Stack},
    units::printable,
};

pub fn render(report: &Report) -> String {
    let (mut text, has_cpu) = (String::new(), report.has_cpu());
    for process in &super::stacks::of_types(report).processes {
        let root = root(process, if has_cpu { caveat::of_cpu } else { caveat::caveat });
        for Stack { samples, stack_complete, frames } in process.cpu.iter().flatten() {
            text += &format!("{root};{} {samples}\n", stack(frames, *stack_complete));
        }
        for site in process.sites.iter().filter(|site| site.live_bytes > 0 && !has_cpu) {
            text += &format!(
                "{root};{} {}\n",
                stack(&site.frames, site.stack_complete),
                site.live_bytes
            );
        }
    }
    text
}

/// The format has no header, so the frame that every stack starts from carries the caveat.
fn root(process: &Process, caveat: fn(&Process) -> Option<String>) -> String {
    let caveat = caveat(process).map(|caveat| format!(" [{caveat}]"));
    format!("{} ({}){}", process.pid, name(&process.comm), caveat.unwrap_or_default())
}

fn stack(frames: &[Frame], is_complete: bool) -> String {
    let cut = (!is_complete || frames.is_empty()).then(|| "[truncated]".to_owned());
    let frames = frames.iter().rev().map(|frame| match frame.location() {
        Some(at) if frame.language != Language::Native => {
            name(&format!("{} ({at})", frame.label()))
        }
        _ => name(&frame.label()),
    });
    cut.into_iter().chain(frames).collect::<Vec<_>>().join(";")
}

/// A semicolon would end the frame, and a last word that is a number would be read as a count.
fn name(text: &str) -> String {
    let name = printable(text).trim().replace(';', ":");
    match name.rsplit_once(' ') {
        Some((start, last)) if last.parse::<f64>().is_ok() => format!("{start}_{last}"),
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Site;
    use crate::model::{
        Frame, Mode,
        heap::{Heap, Type},
    };

    fn site(live_bytes: u64, stack_complete: bool, functions: &[&str]) -> Site {
        let frame = |name: &&str| Frame { function: Some((*name).into()), ..Frame::default() };
        let frames = functions.iter().map(frame).collect();
        Site { live_bytes, stack_complete, frames, ..Site::default() }
    }

    fn process(sites: Vec<Site>) -> Process {
        Process { pid: 7, comm: "app".into(), sites, ..Process::default() }
    }

    #[test]
    fn lists_live_sites_outermost_first() {
        let sites = vec![
            site(64, true, &["grow", "main"]),
            site(0, true, &["freed", "main"]),
            site(8, false, &["deep"]),
        ];
        let expected = "7 (app);main;grow 64\n7 (app);[truncated];deep 8\n";
        assert_eq!(render(&Report::new(vec![process(sites)])), expected);
    }

    #[test]
    fn says_when_figures_are_estimates() {
        let exact = process(vec![site(64, true, &["main"])]);
        let report = Report::new(vec![Process { mode: Mode::Sampled, lost_events: 3, ..exact }]);
        assert_eq!(render(&report), "7 (app) [estimated: sampled, lost events: 3];main 64\n");
    }

    #[test]
    fn a_census_has_its_types_for_stacks() {
        let kind = Type { name: Some("Session".into()), live_bytes: 208, ..Type::default() };
        let heap = Some(Heap { types: vec![kind], exact: true, ..Heap::default() });
        let report = Report::new(vec![Process { census_only: true, heap, ..process(vec![]) }]);
        assert_eq!(render(&report), "7 (app) [census by type];Session 208\n");
    }

    #[test]
    fn names_cannot_forge_frames_lines_or_counts() {
        let report = Report::new(vec![process(vec![site(1, true, &["f 99", "<[u8; 4]>\nx"])])]);
        assert_eq!(render(&report), "7 (app);<[u8: 4]>\\nx;f_99 1\n");
    }
}
