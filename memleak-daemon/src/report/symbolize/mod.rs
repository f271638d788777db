//! Names a report's frames afterwards, from debug files that are matched by build id.

mod rename;

use std::{
    collections::{BTreeMap, BTreeSet},
    thread,
};

use anyhow::{Result, anyhow};

pub use self::rename::wrappers as mark_wrappers;
use crate::{
    model::{Frame, ModuleFile, Process, Report},
    stack::symbols::Symbols,
    target::{Elf, Sources},
};

/// Demangling and DWARF parsing recurse.
const STACK_BYTES: usize = 64 << 20;

/// What a report lacks of one build.
#[derive(Default)]
struct Lack {
    path: String,
    /// Whether some frames lack even a function.
    unnamed: bool,
    offsets: BTreeMap<u64, Vec<Frame>>,
}

/// Fills in the functions and lines that it can find. `say` hears of progress, and of what it cannot.
pub fn apply(mut sources: Sources, report: &mut Report, say: &mut dyn FnMut(String)) {
    let mut lacks = lacks(report, say);
    let found =
        sources.find(&Vec::from_iter(lacks.iter().map(|(id, lack)| (&**id, &*lack.path))), say);
    for ((id, Lack { path: module, unnamed, offsets }), files) in lacks.iter_mut().zip(found) {
        match files.map(|(elf, supplement)| look_up(&elf, supplement.as_ref(), offsets)) {
            Some(Err(error)) => {
                say(format!("warning: cannot read the symbols of {module}: {error:#}"))
            }
            None if *unnamed => {
                say(format!("warning: found no symbols for {module}, build id {id}"))
            }
            _ => {}
        }
    }
    for process in report.evidence() {
        rename::frames(process, |module, offset| {
            Some(&lacks.get(&build_id(module)?)?.offsets.get(&offset)?[..])
        });
    }
    report.services.iter_mut().for_each(crate::verdict::service::conclude);
}

fn look_up(
    elf: &Elf,
    supplement: Option<&Elf>,
    offsets: &mut BTreeMap<u64, Vec<Frame>>,
) -> Result<()> {
    let work = || {
        let symbols = Symbols::new(elf, supplement);
        offsets.iter_mut().for_each(|(&offset, frames)| *frames = symbols.frames(&[elf], offset));
    };
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work)?;
        worker.join().map_err(|_| anyhow!("it is damaged"))
    })
}

/// A report may come from anywhere, and its build ids become parts of paths and URLs.
fn build_id(module: &ModuleFile) -> Option<String> {
    let valid =
        |id: &&str| (4..=128).contains(&id.len()) && id.bytes().all(|c| c.is_ascii_hexdigit());
    module.build_id.as_deref().filter(valid).map(str::to_ascii_lowercase)
}

/// By build id.
fn lacks(report: &mut Report, say: &mut dyn FnMut(String)) -> BTreeMap<String, Lack> {
    let (mut lacks, mut nameless) = (BTreeMap::<_, Lack>::new(), BTreeSet::new());
    for process in report.evidence() {
        for (module, frames) in process.modules.iter().zip(lacking_frames(process)) {
            let unnamed = frames.iter().any(|frame| frame.function.is_none());
            match build_id(module) {
                Some(id) if !frames.is_empty() => {
                    let lack = lacks.entry(id).or_default();
                    (lack.path, lack.unnamed) = (module.path.clone(), lack.unnamed || unnamed);
                    lack.offsets.extend(
                        frames.iter().filter_map(|frame| Some((frame.offset?, Vec::new()))),
                    );
                }
                None if unnamed && nameless.insert(module.path.clone()) => {
                    say(format!("warning: {} has no build id to find its symbols by", module.path))
                }
                _ => {}
            }
        }
    }
    lacks
}

/// For each module.
fn lacking_frames(process: &Process) -> Vec<Vec<&Frame>> {
    let mut by_module = vec![Vec::new(); process.modules.len()];
    let sampled = process.cpu.iter().flatten().flat_map(|stack| stack.frames.iter());
    let frames = process.sites.iter().flat_map(|site| site.frames.iter()).chain(sampled);
    for frame in frames.filter(|frame| frame.function.is_none() || frame.file.is_none()) {
        if let Some(list) = frame.module_index.and_then(|index| by_module.get_mut(index as usize)) {
            list.push(frame);
        }
    }
    by_module
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_id_cannot_name_another_path() {
        let id = |text: &str| {
            build_id(&ModuleFile { build_id: Some(text.into()), ..ModuleFile::default() })
        };
        assert_eq!(id("AB12cd").as_deref(), Some("ab12cd"));
        for text in ["", "a", "../../etc", "ab12?x", "éééé", &"a".repeat(200)] {
            assert_eq!(id(text), None, "{text}");
        }
    }
}
