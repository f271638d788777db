//! A short stack, from the user's own frame outwards.

use crate::{
    model::{Frame, Language, Site},
    report::text::{
        fit::{self, INDENT, ROOM},
        style::{Style, counted, say},
    },
};

/// `others` counts the finding's other stacks.
pub fn write(out: &mut String, site: &Site, most: usize, others: u64, style: Style) {
    let shown = own_frames(site, most);
    for (nth, frame) in shown.iter().enumerate() {
        let title = if nth == 0 { "  stack    " } else { INDENT };
        say!(out, "{title}{}", fit::frame(frame, ROOM));
    }
    let hidden = (site.frames.len() - shown.len()) as u64;
    let counts = [(hidden, "more frame"), (others, "more stack")];
    let counts = counts.into_iter().filter(|it| it.0 > 0).map(|(count, noun)| counted(count, noun));
    let mut notes = Vec::from_iter(counts);
    notes.extend((!site.stack_complete).then(|| "stack cut short".to_owned()));
    if !notes.is_empty() {
        say!(out, "{INDENT}{}", style.dim(&format!("[{}]", notes.join("; "))));
    }
}

/// The blamed frame and its callers up to `main`, without those of allocators, standard libraries
/// and interpreters, and with a recursive call only once.
fn own_frames(site: &Site, most: usize) -> Vec<&Frame> {
    let Some(caller) = site.caller() else { return Vec::new() };
    let is_own = |frame: &&Frame| match caller.language {
        Language::Native => !(frame.is_wrapper() || frame.module.is_some() && frame.is_carrier()),
        _ => frame.language != Language::Native && !frame.is_the_interpreters(),
    };
    let outer = site.frames.iter().skip_while(|frame| !std::ptr::eq(*frame, caller)).skip(1);
    let mut shown = vec![caller];
    for frame in outer.filter(is_own) {
        let last = shown[shown.len() - 1];
        if shown.len() >= most || last.function.as_deref().is_some_and(is_main) {
            break;
        } else if frame != last {
            shown.push(frame);
        }
    }
    shown
}

fn is_main(function: &str) -> bool {
    function == "main" || function.ends_with("::main")
}
