//! Turns a process's stacks into named frames and site ids, looking each address up once.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock, mpsc},
    thread,
    time::Duration,
};

use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::Xxh3Default;

use super::{
    Location, Stack,
    perf_map::{self, PerfMap},
    symbols::Symbols,
};
use crate::{
    model::Frame,
    own_heap,
    target::{Module, Process},
};

/// Parsed debug information is large, so it is dropped when no new address has come for this long.
const KEEP_PARSED: Duration = Duration::from_secs(20);
const MAX_PARSED_MODULES: usize = 128;

#[derive(Clone)]
pub struct Named {
    pub id: String,
    pub frames: Arc<[Frame]>,
}

pub struct Namer {
    perf_map: Option<PerfMap>,
    /// The perf map's length when it was last read, and the JIT addresses that it didn't name.
    perf_map_length: u64,
    unnamed: BTreeMap<u64, Location>,
    frames: FxHashMap<Location, Vec<Frame>>,
    sites: Vec<Named>,
}

impl Namer {
    pub fn new(process: &Process) -> Self {
        let (unnamed, frames, sites) = Default::default();
        Self { perf_map: PerfMap::new(process), perf_map_length: 0, unnamed, frames, sites }
    }

    /// Names `stacks`, which only ever grows.
    pub fn name(&mut self, stacks: &[Arc<Stack>], modules: &[Arc<Module>]) -> &[Named] {
        let fresh = stacks.iter().skip(self.sites.len()).flat_map(|stack| &stack.frames);
        let fresh: FxHashSet<Location> =
            fresh.copied().filter(|at| !self.frames.contains_key(at)).collect();
        let (in_files, in_jit): (Vec<_>, Vec<_>) =
            fresh.into_iter().partition(|at| at.module().is_some());
        let queries =
            in_files.iter().filter_map(|at| Some((modules[at.module()?].clone(), at.offset())));
        let mut answers = look_up(queries.collect()).into_iter();
        for &at in in_files.iter().chain(&in_jit) {
            self.learn(at, modules, answers.next().unwrap_or_default());
        }
        self.unnamed.extend(in_jit.iter().map(|&at| (at.offset(), at)));
        let renamed = self.name_jit_code(!in_jit.is_empty());
        for (index, stack) in stacks.iter().enumerate() {
            let frames = || stack.frames.iter().flat_map(|at| &self.frames[at]).cloned().collect();
            match self.sites.get_mut(index) {
                None => self.sites.push(Named { id: site_id(stack, modules), frames: frames() }),
                Some(site) if renamed => site.frames = frames(),
                Some(_) => {}
            }
        }
        &self.sites[..stacks.len()]
    }

    fn learn(&mut self, at: Location, modules: &[Arc<Module>], mut frames: Vec<Frame>) {
        if frames.is_empty() {
            frames.push(Frame::default());
        }
        for frame in &mut frames {
            frame.module = at.module().map(|index| modules[index].name.clone());
            frame.module_index = at.module().map(|index| index as u32);
            frame.offset = Some(at.offset());
        }
        self.frames.insert(at, frames);
    }

    /// Returns whether any address gained a name.
    fn name_jit_code(&mut self, has_new: bool) -> bool {
        let map = self.perf_map.as_ref().filter(|_| !self.unnamed.is_empty());
        let Some(file) = map.and_then(PerfMap::open) else { return false };
        let length = file.metadata().map_or(0, |about| about.len());
        if std::mem::replace(&mut self.perf_map_length, length) == length && !has_new {
            return false;
        }
        let mut names = self.unnamed.keys().map(|&address| (address, None)).collect();
        perf_map::name(file, &mut names);
        let before = self.unnamed.len();
        for (address, function) in names.into_iter().filter(|(_, name)| name.is_some()) {
            let at = self.unnamed.remove(&address);
            at.into_iter().for_each(|at| {
                self.learn(at, &[], vec![Frame { function: function.clone(), ..Frame::default() }])
            });
        }
        self.unnamed.len() < before
    }
}

/// The same for the same stack in the same build, wherever it is loaded.
fn site_id(stack: &Stack, modules: &[Arc<Module>]) -> String {
    let mut hash = Xxh3Default::new();
    hash.update(stack.kind.as_str().as_bytes());
    hash.update(&[stack.complete.into()]);
    for at in &stack.frames {
        let module = at.module().map(|index| &modules[index]);
        hash.update(
            module.map_or("", |module| module.elf.build_id().unwrap_or(&module.name)).as_bytes(),
        );
        hash.update(&at.offset().to_le_bytes());
    }
    format!("{:016x}", hash.digest())
}

type Query = (Arc<Module>, u64);
type Request = (Vec<Query>, mpsc::Sender<Vec<Vec<Frame>>>);

/// blazesym's state can't move between threads, so one thread serves every process.
fn look_up(queries: Vec<Query>) -> Vec<Vec<Frame>> {
    static SERVICE: OnceLock<mpsc::Sender<Request>> = OnceLock::new();
    if queries.is_empty() {
        return Vec::new();
    }
    let service = SERVICE.get_or_init(|| {
        let (sender, requests) = mpsc::channel();
        // Demangling and DWARF parsing recurse.
        let _ = thread::Builder::new()
            .name("symbols".into())
            .stack_size(64 << 20)
            .spawn(move || serve(&requests));
        sender
    });
    let (reply, answers) = mpsc::channel();
    let _ = service.send((queries, reply));
    answers.recv().unwrap_or_default()
}

fn serve(requests: &mpsc::Receiver<Request>) {
    let mut parsed = FxHashMap::<*const Module, (Symbols, bool, Arc<Module>)>::default();
    loop {
        let Ok((queries, reply)) = requests.recv_timeout(KEEP_PARSED) else {
            if !std::mem::take(&mut parsed).is_empty() {
                own_heap::trim();
            }
            continue;
        };
        let answer = |(module, address): Query| {
            let file = module.debug.as_ref().unwrap_or(&module.elf);
            let open = || (Symbols::default(), file.has_dwarf(), module.clone());
            let (symbols, use_dwarf, _) = parsed.entry(Arc::as_ptr(&module)).or_insert_with(open);
            let frames = symbols.frames(file, *use_dwarf, address);
            if frames.is_empty() && module.debug.is_some() {
                symbols.frames(&module.elf, false, address)
            } else {
                frames
            }
        };
        let _ = reply.send(queries.into_iter().map(answer).collect());
        parsed.retain(|_, (.., module)| Arc::strong_count(module) > 1);
        if parsed.len() > MAX_PARSED_MODULES {
            parsed.clear();
        }
    }
}
