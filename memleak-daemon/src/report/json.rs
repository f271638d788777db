//! The JSON format.

use anyhow::Result;

/// One line of JSON. Characters that could steer a terminal are escaped, though JSON allows some.
pub fn json(value: &impl serde::Serialize) -> Result<String> {
    Ok(escape_in_json(serde_json::to_string(value)?, crate::units::steers) + "\n")
}

/// Spells characters as `\uXXXX`. They must be ones that JSON holds only inside strings.
pub(super) fn escape_in_json(json: String, unwanted: impl Fn(char) -> bool) -> String {
    if !json.contains(&unwanted) {
        return json;
    }
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if unwanted(c) {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Process, Report};

    #[test]
    fn json_cannot_steer_a_terminal_and_reads_back_the_same() {
        let comm = "a\u{1b}[2J\u{9b}2J\u{202e}\\\u{7f}é".to_owned();
        let report = Report::new(vec![Process { comm, ..Process::default() }]);
        let text = json(&report).unwrap();
        assert_eq!(crate::units::printable(text.trim_end()), text.trim_end());
        assert_eq!(serde_json::from_str::<Report>(&text).unwrap(), report);
    }
}
