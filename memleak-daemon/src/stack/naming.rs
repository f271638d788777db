//! Turns a process's stacks into named frames and site ids, looking each address up once.

use std::{collections::BTreeMap, sync::Arc};

use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::Xxh3Default;

use super::{
    Catalogue, Location, Stack,
    look_up::{Call, look_up},
    perf_map::{JitNames, PerfMap},
    wrappers,
};
use crate::{
    model::{Frame, Language, wrapper},
    runtime::package_of,
    target::{Module, Process},
};

#[derive(Clone)]
pub struct Named {
    pub id: String,
    pub frames: Arc<[Frame]>,
}

pub struct Namer {
    jit: JitNames,
    /// Functions that the user calls wrappers.
    wrappers: Vec<Regex>,
    calls: FxHashMap<Location, Call>,
    /// Places in files that could not be read, and are asked about again.
    unanswered: FxHashSet<Location>,
    sites: Vec<Named>,
}

impl Namer {
    pub fn new(process: &Process) -> Self {
        let (wrappers, calls, unanswered, sites) = Default::default();
        Self { jit: JitNames::new(PerfMap::new(process)), wrappers, calls, unanswered, sites }
    }

    /// Also takes the functions that match any of these regular expressions for wrappers.
    pub fn with_wrappers(self, patterns: &[String]) -> Self {
        Self { wrappers: patterns.iter().flat_map(|it| Regex::new(it)).collect(), ..self }
    }

    /// Names its stacks.
    pub fn name(&mut self, catalogue: &Catalogue) -> &[Named] {
        let Catalogue { stacks, modules, .. } = catalogue;
        let retried = std::mem::take(&mut self.unanswered);
        let fresh = stacks.iter().skip(self.sites.len()).flat_map(|stack| &stack.frames);
        let fresh: FxHashSet<_> =
            fresh.filter(|at| !self.calls.contains_key(at)).chain(&retried).copied().collect();
        let mut by_module = BTreeMap::<_, Vec<_>>::new();
        fresh.into_iter().for_each(|at| by_module.entry(at.module()).or_default().push(at));
        for (module, places) in by_module {
            let addresses = places.iter().filter(|at| at.line().is_none()).map(|at| at.offset());
            let mut answers = Vec::new().into_iter();
            match module.map(|index| look_up(&modules[index], addresses.clone().collect())) {
                Some(Some(calls)) => answers = calls.into_iter(),
                Some(None) => self.unanswered.extend(&places),
                None => self.jit.add(addresses),
            }
            places
                .into_iter()
                .for_each(|at| self.learn(at, catalogue, answers.next().unwrap_or_default()));
        }
        let mut renamed: FxHashSet<_> = retried.difference(&self.unanswered).copied().collect();
        for (address, function) in self.jit.changes() {
            let frames = vec![Frame { function: Some(function), ..Frame::default() }];
            self.learn(Location::new(None, address), catalogue, Call { frames, ..Call::default() });
            renamed.insert(Location::new(None, address));
        }
        for (index, stack) in stacks.iter().enumerate() {
            if index == self.sites.len() {
                self.sites
                    .push(Named { id: site_id(stack, catalogue), frames: self.frames(stack) });
            } else if !renamed.is_empty() && stack.frames.iter().any(|at| renamed.contains(at)) {
                self.sites[index].frames = self.frames(stack);
            }
        }
        &self.sites[..stacks.len()]
    }

    /// What the last naming fell short of.
    pub fn warning(&self) -> Option<String> {
        (!self.unanswered.is_empty())
            .then(|| format!("some frames have no names, as {}", crate::patience::Stuck))
    }

    fn learn(&mut self, at: Location, catalogue: &Catalogue, mut call: Call) {
        if call.frames.is_empty() {
            call.frames.push(Frame::default());
        }
        call.frames.iter_mut().for_each(|frame| place(frame, at, catalogue));
        wrapper::mark(&mut call.frames, &self.wrappers);
        self.calls.insert(at, call);
    }

    fn frames(&self, stack: &Stack) -> Arc<[Frame]> {
        let calls = stack.frames.iter().map(|at| &self.calls[at]);
        let native = stack.frames.iter().take_while(|at| at.line().is_none()).count();
        let depth = wrappers::depth(
            calls.clone().take(native).filter_map(|call| Some((call.frames.last()?, call.passes))),
        );
        let frames = calls.enumerate().flat_map(|(at, call)| {
            call.frames
                .iter()
                .map(move |frame| Frame { wrapper: frame.wrapper || at < depth, ..frame.clone() })
        });
        frames.collect()
    }
}

/// Gives a frame all that needs no symbols.
fn place(
    frame: &mut Frame,
    at: Location,
    Catalogue { modules, interpreter, runtime, lines, .. }: &Catalogue,
) {
    if let Some(line) = at.line().map(|index| &lines[index]) {
        *frame = line.frame();
        return;
    }
    let module = at.module().map(|index| &modules[index]);
    frame.module = module.map(|module| module.name.clone());
    (frame.module_index, frame.offset) = (at.module().map(|index| index as u32), Some(at.offset()));
    // A Go program's file has the user's own C code too.
    let runtime = runtime.as_ref().map(|it| (&it.0, it.1)).filter(|it| it.1 != Language::Go);
    let runtimes = interpreter.iter().map(|it| (&it.module, Language::Python)).chain(runtime);
    let package =
        |(module, (own, language)): (&Arc<Module>, (_, Language))| match Arc::ptr_eq(module, own) {
            true => language.own_package().map(Into::into),
            false => package_of(language, &module.path.to_string_lossy()).map(Into::into),
        };
    frame.package = runtimes.filter_map(|it| module.zip(Some(it))).find_map(package);
}

/// The same for the same stack in the same build, wherever it is loaded.
fn site_id(stack: &Stack, Catalogue { modules, lines, .. }: &Catalogue) -> String {
    let mut hash = Xxh3Default::new();
    hash.update(stack.kind.as_str().as_bytes());
    hash.update(&[stack.complete.into()]);
    for at in &stack.frames {
        if let Some(line) = at.line().map(|index| &lines[index]) {
            [&line.file, &line.function]
                .into_iter()
                .flatten()
                .for_each(|it| hash.update(it.as_bytes()));
            hash.update(&line.number.unwrap_or(0).to_le_bytes());
            continue;
        }
        let module = at.module().map(|index| &modules[index]);
        hash.update(
            module.map_or("", |module| module.elf.build_id().unwrap_or(&module.name)).as_bytes(),
        );
        hash.update(&at.offset().to_le_bytes());
    }
    format!("{:016x}", hash.digest())
}
