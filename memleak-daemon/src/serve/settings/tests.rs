use std::{path::Path, time::Duration};

use anyhow::Result;
use proptest::prelude::*;

use super::*;
use crate::serve::log;

const SHIPPED: &str = include_str!("../../../../deploy/memleak.toml");

fn parse(text: &str) -> Result<Config> {
    Config::parse(text, Path::new("/etc/memleak"))
}

#[test]
fn the_shipped_file_shows_the_defaults() {
    let defaults = Config::default().to_toml();
    assert_eq!(parse(SHIPPED).unwrap().to_toml(), defaults);
    let enabled = regex::Regex::new(r"(?m)^#(\w)").unwrap().replace_all(SHIPPED, "$1");
    let printed = parse(&enabled).unwrap().to_toml();
    let changed = printed.lines().filter(|line| !defaults.contains(line));
    let changed: Vec<_> = changed.filter_map(|line| line.split(' ').next()).collect();
    let lists = [
        "select.names",
        "select.cgroups",
        "select.units",
        "select.exclude_names",
        "select.exclude_cgroups",
    ];
    assert_eq!(changed, [&["socket"][..], &lists, &["state.dir"]].concat());
    assert_eq!(parse(&printed).unwrap().to_toml(), printed);
}

#[test]
fn every_key_is_documented() {
    let manual = include_str!("../../../../docs/config.md");
    for (key, _) in Config::default().values() {
        assert!(manual.contains(&format!("| `{key}` |")), "{key}");
    }
}

#[test]
fn values_are_read_as_people_write_them() {
    let text = "interval = 2\r[state]\r\n  dir = 'saved'  \nmax_size = 1_000_000\n\
                [select]\nnames = '^a\\d'\npids = [7, '8']\n[log]\nlevel = 'WARN'";
    let settings = parse(text).unwrap().settings;
    assert_eq!(settings.interval, Duration::from_secs(2));
    assert_eq!(settings.state_dir.unwrap(), Path::new("/etc/memleak/saved"));
    assert_eq!(settings.state_max_size, 1_000_000);
    assert!(settings.names[0].is_match("a1"));
    assert_eq!((settings.pids, settings.log_level), (vec![7, 8], log::Level::Warn));
}

#[test]
fn errors_give_the_line_the_key_and_the_remedy() {
    for (text, expected) in [
        ("\n[auto]\ncooldown = 'soon'", "line 3, key `auto.cooldown`: expected a duration"),
        ("[auto]\ninterval = '1s'", "line 2, key `auto.interval`: no such key; try interval"),
        ("state-dir = '/x'", "line 1, key `state-dir`: no such key; try state.dir"),
        ("auto = true", "line 1, key `auto`: no such key; try auto.enabled"),
        ("\n[selct]", "line 2, key `selct`: no such table"),
        ("[select]\nnames = ['']", "line 2, key `select.names`: expected a regular expression"),
        ("interval = ['1s']", "line 1, key `interval`: expected one value"),
        ("\n\ninterval = 5s", "line 3, `interval = 5s`: "),
        ("[tracing]\ndepth = 0", "line 2, key `tracing.depth`: "),
        (
            "[tracing]\nexact = true\noverhead_budget = '1%'",
            "line 3, key `tracing.overhead_budget`",
        ),
    ] {
        let error = parse(text).err().unwrap().to_string();
        assert!(error.starts_with(expected), "{text}: {error}");
    }
}

#[test]
fn a_character_pasted_from_a_page_is_named() {
    for (text, code) in [("interval =\u{a0}'2s'", "U+00A0"), ("interval = “2s”", "U+201C")] {
        assert!(parse(text).err().unwrap().to_string().contains(code), "{text}");
    }
}

proptest! {
    #[test]
    fn any_damage_is_read_or_refused_with_a_line(at in 0..900usize, junk in "(?s).{0,6}") {
        let mut text = SHIPPED.replace("\n#", "\n").split_once("\n\n").unwrap().1.to_owned();
        text.insert_str(at.min(text.len()), &junk);
        prop_assert!(parse(&text).err().is_none_or(|error| error.to_string().starts_with("line ")));
    }
}
