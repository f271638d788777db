//! One result of a check, and its text.

use crate::units::printable;

const WIDTH: usize = 100;
/// Where the text starts, after the level and the topic.
const INDENT: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Ok,
    /// Tracing works, but costs more or shows less.
    Warn,
    Fail,
}

#[derive(Debug)]
pub struct Finding {
    pub level: Level,
    topic: &'static str,
    text: String,
    remedy: Option<&'static str>,
}

impl Finding {
    /// Unless the level is `Ok`, the text names a remedy or one is added.
    pub fn new(level: Level, topic: &'static str, text: impl Into<String>) -> Self {
        Self { level, topic, text: text.into(), remedy: None }
    }

    pub fn remedy(self, remedy: &'static str) -> Self {
        Self { remedy: Some(remedy), ..self }
    }
}

pub fn render(heading: &str, findings: &[Finding]) -> String {
    let mut text = format!("{}\n", printable(heading));
    for finding in findings {
        let level = format!("{:?}", finding.level).to_lowercase();
        let mut label = format!("  {level:6}{}", finding.topic);
        let remedy = finding.remedy.map(|remedy| format!("Remedy: {remedy}"));
        for line in std::iter::once(&finding.text).chain(&remedy).flat_map(|each| wrap(each)) {
            text += &format!("{:INDENT$}{line}\n", std::mem::take(&mut label));
        }
    }
    text
}

fn wrap(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in printable(text).split(' ') {
        match lines.last_mut() {
            Some(line) if INDENT + line.len() + word.len() < WIDTH => *line += &format!(" {word}"),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_text_and_the_remedy_stay_in_their_column() {
        let finding = Finding::new(Level::Warn, "symbols", ["word"; 17].join(" ")).remedy("act");
        let (full, blank) = (["word"; 16].join(" "), " ".repeat(INDENT));
        let expected =
            format!("Head\n  warn  symbols     {full}\n{blank}word\n{blank}Remedy: act\n");
        assert_eq!(render("Head", &[finding]), expected);
    }

    #[test]
    fn a_target_s_names_cannot_forge_a_line() {
        let text = render("a\x1b[2J", &[Finding::new(Level::Fail, "module", "x\n  ok    kernel")]);
        assert_eq!(text.lines().count(), 2);
        assert!(!text.contains('\x1b'));
    }
}
