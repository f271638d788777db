//! Makes names and prose fit a line.

use textwrap::{Options, WordSplitter, core::display_width};

use super::style::clipped;
use crate::{
    model::{Finding, Frame},
    report::findings,
};

pub const COLUMNS: usize = 100;
/// Titles, such as `  stack` and `Traced:`, take this much of a line.
pub const INDENT: &str = "           ";
pub const ROOM: usize = COLUMNS - INDENT.len();

const LEAST_FOR_BOTH: usize = 24;
const GLUE: &str = "\u{a0}";

/// Wraps each long line under its title. A command in backticks is kept whole, to be copied.
pub fn folded(text: &str) -> String {
    let options =
        Options::new(COLUMNS).subsequent_indent(INDENT).word_splitter(WordSplitter::NoHyphenation);
    let fold = |line: &str| {
        if display_width(line) <= COLUMNS {
            return format!("{line}\n");
        }
        let glue = |(nth, part): (usize, &str)| match nth % 2 == 1 && part.len() < ROOM - 2 {
            true => part.replace(' ', GLUE),
            false => part.to_owned(),
        };
        let glued = Vec::from_iter(line.split('`').enumerate().map(glue)).join("`");
        textwrap::fill(&glued, &options).replace(GLUE, " ") + "\n"
    };
    text.lines().map(fold).collect()
}

/// A name, made safe, in `most` characters. Its parameters and templates go first, innermost first,
/// and then its namespaces.
pub fn shortened(name: &str, most: usize) -> String {
    let name = clipped(name, 4096);
    let fits = |text: &str| text.chars().count() <= most;
    let mut forms = [usize::MAX, 1, 0].into_iter().map(|depth| nested_to(&name, depth));
    forms.find(|form| fits(form)).unwrap_or_else(|| {
        let bare = nested_to(&name, 0);
        let mut tails = bare.match_indices("::").map(|(at, _)| format!("…{}", &bare[at..]));
        tails.find(|tail| fits(tail)).unwrap_or_else(|| clipped(&bare, most.saturating_sub(1)))
    })
}

/// With `…` for what lies in more than `most` brackets.
fn nested_to(name: &str, most: usize) -> String {
    let (mut text, mut depth) = (String::new(), 0usize);
    for c in name.chars() {
        depth = depth.saturating_sub(usize::from(matches!(c, '>' | ')')));
        if depth <= most {
            text.push(c);
        } else if !text.ends_with('…') {
            text.push('…');
        }
        depth += usize::from(matches!(c, '<' | '('));
    }
    text
}

/// `function (file.c:88)` in `most` characters.
fn placed(function: &str, location: Option<&str>, most: usize) -> String {
    // In a narrow place the function says more than a stump of each.
    let at = location
        .filter(|_| most >= LEAST_FOR_BOTH)
        .map(|at| format!(" ({})", clipped(at, most / 2)))
        .unwrap_or_default();
    shortened(function, most.saturating_sub(at.chars().count())) + &at
}

/// The same for a frame.
pub fn frame(frame: &Frame, most: usize) -> String {
    placed(&frame.label(), findings::location(frame).as_deref(), most)
}

/// The same for a finding or, if it has no line, its type.
pub fn finding(finding: &Finding, most: usize) -> String {
    match &finding.function {
        Some(function) => placed(function, finding.location.as_deref(), most),
        None => shortened(&finding.title(), most),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_loses_what_says_least() {
        let name = "shop::Till<std::map<int, long>>::add(std::vector<int>)";
        assert_eq!(shortened(name, 80), name);
        assert_eq!(shortened(name, 50), "shop::Till<std::map<…>>::add(std::vector<…>)");
        assert_eq!(shortened(name, 30), "shop::Till<…>::add(…)");
        assert_eq!(shortened(name, 10), "…::add(…)");
        assert_eq!(shortened("parse_headers", 6), "parse…");
    }

    #[test]
    fn a_command_stays_on_one_line() {
        let text = folded(&format!("Remedy:    {}run `gdb -p 7 -batch`.", "word ".repeat(16)));
        assert!(text.ends_with("run\n           `gdb -p 7 -batch`.\n"), "{text}");
    }
}
