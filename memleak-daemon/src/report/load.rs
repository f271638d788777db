//! Reads the files that users hand in: saved reports, saved maps and suppressions.

use std::{fs::File, io::Read, os::fd::AsFd, path::Path};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, de::IgnoredAny};

use crate::model::{Report, SCHEMA, memory::MemoryMap};

/// The largest file that is read. It also guards against a device or a core file named by mistake.
pub const LARGEST_FILE: u64 = 1 << 30;

/// What to tell whoever saves a report of this many bytes, if it would not open again.
pub fn oversize(length: usize) -> Option<String> {
    (length as u64 > LARGEST_FILE).then(|| {
        format!(
            "this report takes {}, and `memleak show` and `memleak diff` read at most 1 GiB; \
             save fewer sites with --top, or fewer processes",
            crate::units::bytes(length as f64)
        )
    })
}

/// What `--format json` wrote.
pub enum Saved {
    Report(Report),
    Map(MemoryMap),
}

/// Reads a saved report or map; `-` is standard input.
pub fn saved(path: &Path) -> Result<Saved> {
    parse(&text(path)?).with_context(|| format!("cannot use {}", path.display()))
}

/// Reads a text file, in UTF-8 or UTF-16, with or without a byte-order mark.
pub fn text(path: &Path) -> Result<String> {
    let read = || {
        const TOO_LARGE: &str = "it is larger than the limit of 1 GiB";
        let file = match path.to_str() {
            Some("-") => std::io::stdin().as_fd().try_clone_to_owned()?.into(),
            _ => File::open(path)?,
        };
        let length = file.metadata()?.len();
        ensure!(length <= LARGEST_FILE, TOO_LARGE);
        let mut bytes = Vec::with_capacity(length as usize);
        file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= LARGEST_FILE, TOO_LARGE);
        ensure!(
            !bytes.starts_with(&[0x1f, 0x8b]),
            "it is gzipped; memleak reads JSON and text, not profiles"
        );
        Ok(decode(bytes))
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn decode(bytes: Vec<u8>) -> String {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    let mut text = match bytes[..] {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into()),
    };
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    text
}

fn parse(text: &str) -> Result<Saved> {
    /// What every schema has, so that a newer one is named as such, whatever else changed.
    #[derive(Deserialize)]
    struct Head {
        schema: Option<u64>,
        categories: Option<IgnoredAny>,
        diff: Option<IgnoredAny>,
    }
    const REMEDY: &str = "save a report with `--format json`";
    const DAMAGED: &str = "the report is damaged";
    ensure!(!text.trim().is_empty(), "it is empty; {REMEDY}");
    ensure!(text.trim_start().starts_with('{'), "it is not a JSON report; {REMEDY}");
    let head: Head = match serde_json::from_str(text) {
        Err(error) if error.is_eof() => bail!("{DAMAGED}: it is cut short at byte {}", text.len()),
        other => other.context(DAMAGED)?,
    };
    match head.schema {
        None | Some(0) => bail!("it has no schema number, so memleak did not write it; {REMEDY}"),
        Some(schema) if schema > SCHEMA.into() => {
            bail!(
                "it has schema {schema}, and this memleak reads up to schema {SCHEMA}; use a newer memleak"
            )
        }
        Some(_) => ensure!(head.diff.is_none(), "it is the output of `memleak diff`, not a report"),
    }
    if head.categories.is_some() {
        return Ok(Saved::Map(serde_json::from_str(text).context(DAMAGED)?));
    }
    let mut report: Report = serde_json::from_str(text).context(DAMAGED)?;
    // Another tool may have written or edited it, with only the sites.
    for process in &mut report.processes {
        if process.trend.groups.is_empty() && !process.sites.is_empty() {
            crate::verdict::conclude(process);
        }
    }
    Ok(Saved::Report(report))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{model::Verdict, report::fixture};

    fn error(text: &str) -> String {
        format!("{:#}", parse(text).err().unwrap())
    }

    #[test]
    fn each_bad_file_gets_its_own_error() {
        assert!(error(r#"{"schema":2,"processes":"elsewhere"}"#).contains("newer memleak"));
        assert!(error(r#"{"schema":1,"processes":[{"pid":1}]}"#).contains("missing field"));
        assert!(error(r#"{"processes":[]}"#).contains("no schema"));
        assert!(error("app (pid 7): stable").contains("--format json"));
        assert!(error(" \n").contains("empty"));
    }

    #[test]
    fn a_report_reads_back_whole_and_never_in_part() {
        let report =
            Report::new(vec![fixture::process(vec![fixture::site(&["f"], 9, Verdict::Leaking)])]);
        let json = serde_json::to_string(&report).unwrap();
        assert!(matches!(parse(&json), Ok(Saved::Report(read)) if read == report));
        for end in 1..json.len() {
            assert!(error(&json[..end]).contains("damaged"), "{end}");
        }
    }

    #[test]
    fn a_writer_is_warned_of_just_what_the_reader_refuses() {
        let (file, largest) = (tempfile::NamedTempFile::new().unwrap(), LARGEST_FILE as usize);
        file.as_file().set_len(LARGEST_FILE + 1).unwrap();
        assert!(format!("{:#}", text(file.path()).unwrap_err()).contains("limit of 1 GiB"));
        assert!(oversize(largest).is_none() && oversize(largest + 1).unwrap().contains("1 GiB"));
    }

    #[test]
    fn every_encoding_gives_the_same_text() {
        for text in ["leak:é", "\u{feff}leak:é"] {
            let units = || text.encode_utf16();
            let (little, big) =
                (units().flat_map(u16::to_le_bytes), units().flat_map(u16::to_be_bytes));
            for bytes in [text.into(), little.collect(), big.collect()] {
                assert_eq!(decode(bytes), "leak:é");
            }
        }
    }
}
