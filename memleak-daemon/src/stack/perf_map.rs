//! Names for JIT code, from the `perf-PID.map` file that some runtimes write.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{BufRead, BufReader, Read},
    os::{fd::OwnedFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use super::dwarf::bounded;
use crate::{
    patience::errand,
    target::{Process, find_under, open_regular},
};

const MAX_BYTES: u64 = 256 << 20;
const MAX_LINE: u64 = 4096;

pub struct PerfMap {
    /// The target's `/tmp`, held so that the file can be read after the target has gone.
    folder: OwnedFd,
    name: PathBuf,
    owner: u32,
    started_at: SystemTime,
}

impl PerfMap {
    pub fn new(process: &Process) -> Option<Self> {
        let root = process.task().join("root");
        let folder = errand(|| find_under(File::open(root).ok()?, Path::new("tmp"))).ok()??;
        let name = format!("perf-{}.map", process.inner_pid()).into();
        let owner = process.status("Uid")?.split_whitespace().nth(1)?.parse().ok()?;
        Some(Self { folder, name, owner, started_at: process.started_at()? })
    }

    /// Not one that another user planted, or that an earlier process with this PID left.
    pub fn open(&self) -> Option<File> {
        let file = open_regular(find_under(&self.folder, &self.name)?)?;
        let about = file.metadata().ok()?;
        let is_its =
            [0, self.owner].contains(&about.uid()) && about.modified().ok()? >= self.started_at;
        is_its.then_some(file)
    }
}

/// A file's inode, length and time of last write.
type Version = (u64, u64, [i64; 2]);

/// Keeps the names of a process's JIT addresses up to date with its perf map.
pub struct JitNames {
    map: Option<Arc<PerfMap>>,
    names: BTreeMap<u64, Option<Arc<str>>>,
    /// What `names` were all read from.
    version: Option<Version>,
}

impl JitNames {
    pub fn new(map: Option<PerfMap>) -> Self {
        Self { map: map.map(Arc::new), names: BTreeMap::new(), version: None }
    }

    pub fn add(&mut self, addresses: impl Iterator<Item = u64>) {
        self.names.extend(addresses.map(|address| (address, None)));
        self.version = None;
    }

    /// The addresses that have gained a name, or now have another since their code was replaced.
    pub fn changes(&mut self) -> Vec<(u64, Arc<str>)> {
        // An earlier read that is still stuck holds the map too.
        let map =
            self.map.as_ref().filter(|map| Arc::strong_count(map) == 1 && !self.names.is_empty());
        let Some(map) = map.cloned() else { return Vec::new() };
        let (mut names, known) = (self.names.clone(), self.version);
        let read = move || {
            let file = map.open()?;
            let about = file.metadata().ok()?;
            let version = Some((about.ino(), about.len(), [about.mtime(), about.mtime_nsec()]));
            (version != known).then(|| name(file, &mut names))?;
            Some((names, version))
        };
        let Ok(Some((names, version))) = errand(read) else { return Vec::new() };
        let changed = names.iter().zip(self.names.values()).filter(|((_, new), old)| new != old);
        let changes =
            changed.filter_map(|((&address, name), _)| Some((address, name.clone()?))).collect();
        (self.names, self.version) = (names, version);
        changes
    }
}

/// Names the addresses in `wanted`. A later line wins, since code is replaced.
pub fn name(file: impl Read, wanted: &mut BTreeMap<u64, Option<Arc<str>>>) {
    let (mut reader, mut line) = (BufReader::new(file.take(MAX_BYTES)), Vec::new());
    while reader.by_ref().take(MAX_LINE).read_until(b'\n', &mut line).is_ok_and(|length| length > 0)
    {
        if line.len() as u64 == MAX_LINE && !line.ends_with(b"\n") {
            let _ = reader.skip_until(b'\n');
        }
        if let Some((start, end, function)) = parse(&String::from_utf8_lossy(&line)) {
            wanted
                .range_mut(start..end)
                .take(256)
                .for_each(|(_, name)| *name = Some(bounded(function)));
        }
        line.clear();
    }
}

fn parse(line: &str) -> Option<(u64, u64, &str)> {
    let hex = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).ok();
    let (start, rest) = line.trim().split_once(' ')?;
    let (size, function) = rest.trim_start().split_once(' ')?;
    Some((hex(start)?, hex(start)?.checked_add(hex(size)?)?, function.trim_start()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_line_for_an_address_names_it() {
        let text =
            "1000 10 old\nnonsense\n0x1000 0x8 void a.B.c(int, long)\r\nffffffffffffffff 2 wraps\n";
        let mut wanted = BTreeMap::from([(0x1004, None), (0x100c, None), (0x1010, None)]);
        name(text.as_bytes(), &mut wanted);
        let names: Vec<_> = wanted.values().map(Option::as_deref).collect();
        assert_eq!(names, [Some("void a.B.c(int, long)"), Some("old"), None]);
    }
}
