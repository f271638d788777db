use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::model::{Ended, Site};

fn process(pid: u32, sites: usize) -> Process {
    Process { pid, sites: vec![Site::default(); sites], ..Process::default() }
}

fn size(dir: &Path) -> u64 {
    fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().metadata().unwrap().len()).sum()
}

#[test]
fn churn_stays_within_the_limit_and_spares_evidence_and_other_files() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("mine.json"), "").unwrap();
    let mut store = Store::open(dir.path(), 20_000).unwrap();
    let victim = store.save(&Process { ended: Some(Ended::Oom), ..process(1, 1) }, None).unwrap();
    for pid in 2..60 {
        if pid % 20 == 0 {
            // A child that another test has just forked would keep the lock past the drop.
            store.folder.unlock().unwrap();
            store = Store::open(dir.path(), 20_000).unwrap();
        }
        let name = store.save(&process(pid, 2), None).unwrap();
        assert!(dir.path().join(name).exists() && size(dir.path()) <= 20_000);
    }
    assert!(dir.path().join(victim).exists() && dir.path().join("mine.json").exists());
}

#[test]
fn a_trace_keeps_one_private_file() {
    let parent = tempfile::tempdir().unwrap();
    let dir = parent.path().join("state");
    let mut store = Store::open(&dir, 1 << 20).unwrap();
    let first = store.save(&process(1, 1), None).unwrap();
    let ended = Process { ended: Some(Ended::Oom), ..process(1, 1) };
    let last = store.save(&ended, Some(&first)).unwrap();
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 1);
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&dir), mode(&dir.join(last))), (0o700, 0o600));
}

#[test]
fn a_report_too_large_is_cut_and_says_so() {
    let json = encode(&process(1, 1000), 50_000).unwrap();
    let saved = &serde_json::from_str::<Report>(&json).unwrap().processes[0];
    assert!(json.len() <= 50_000);
    assert_eq!(saved.warnings.len(), 1);
    assert!(saved.warnings[0].contains(&format!("first {} of 1000", saved.sites.len())));
}

#[test]
fn a_second_daemon_is_kept_out() {
    let dir = tempfile::tempdir().unwrap();
    let _first = Store::open(dir.path(), 1).unwrap();
    assert_eq!(Store::open(dir.path(), 1).err().unwrap().kind(), ErrorKind::AddrInUse);
}
