//! Reads modules' files for names, on a thread for each file system.
//!
//! A thread that touches a hung mount never comes back. It then holds up only the modules there.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc::{self, Receiver, Sender, SyncSender, TrySendError},
    },
    thread,
    time::Duration,
};

use rustc_hash::FxHashMap;

use super::{
    symbols::Symbols,
    wrappers::{Judge, Passes},
};
use crate::{
    locks::lock,
    model::Frame,
    own_heap,
    patience::Pulse,
    target::{Elf, Module},
};

/// Parsed debug information is large, so a thread ends when no address has come for this long.
const KEEP_PARSED: Duration = Duration::from_secs(20);
const MAX_PARSED_MODULES: usize = 128;
const MAX_THREADS: usize = 512;
/// The most requests that wait for one thread, which may be stuck.
const MAX_WAITING: usize = 8;

/// What a module's files say of the call at an address.
#[derive(Default)]
pub struct Call {
    /// Innermost first.
    pub frames: Vec<Frame>,
    pub passes: Passes,
}

struct Request {
    module: Arc<Module>,
    addresses: Vec<u64>,
    reply: Sender<Vec<Call>>,
}

struct Service {
    requests: SyncSender<Request>,
    pulse: Pulse,
}

/// Those of a module, its debug file and its supplement.
type Devices = [Option<u64>; 3];

static SERVICES: Mutex<BTreeMap<Devices, Arc<Service>>> = Mutex::new(BTreeMap::new());
static PARSED_MODULES: AtomicUsize = AtomicUsize::new(0);

/// `None` if its file system doesn't answer just now.
pub fn look_up(module: &Arc<Module>, addresses: Vec<u64>) -> Option<Vec<Call>> {
    let files = [Some(&module.elf), module.debug.as_ref(), module.supplement.as_ref()];
    let service = service(files.map(|file| file.map(Elf::device)))?;
    let (reply, answers) = mpsc::channel();
    let mut request = Some(Request { module: module.clone(), addresses, reply });
    let send = |time| match service.requests.try_send(request.take()?) {
        Err(TrySendError::Full(unsent)) => {
            request = Some(unsent);
            thread::sleep(time);
            None
        }
        _ => Some(()),
    };
    service.pulse.wait(send).ok()?;
    service.pulse.receive(&answers).ok()?
}

fn service(devices: Devices) -> Option<Arc<Service>> {
    let mut services = lock(&SERVICES);
    if !services.contains_key(&devices) && services.len() < MAX_THREADS {
        let (requests, queue) = mpsc::sync_channel(MAX_WAITING);
        // Demangling and DWARF parsing recurse.
        let thread = thread::Builder::new().name("symbols".into()).stack_size(64 << 20);
        let thread = thread.spawn(move || serve(devices, &queue)).ok()?;
        services.insert(devices, Arc::new(Service { requests, pulse: Pulse::of(&thread) }));
    }
    services.get(&devices).cloned()
}

fn serve(devices: Devices, requests: &Receiver<Request>) {
    let mut parsed = FxHashMap::<*const Module, Parsed>::default();
    loop {
        let Ok(Request { module, addresses, reply }) = requests.recv_timeout(KEEP_PARSED) else {
            let mut services = lock(&SERVICES);
            // Whoever else holds it is about to ask.
            if services.get(&devices).is_some_and(|service| Arc::strong_count(service) > 1) {
                continue;
            }
            services.remove(&devices);
            break;
        };
        let one = parsed.entry(Arc::as_ptr(&module)).or_insert_with(|| Parsed::new(module));
        let _ = reply.send(addresses.into_iter().map(|address| one.call(address)).collect());
        let too_many = PARSED_MODULES.load(Relaxed) > MAX_PARSED_MODULES;
        parsed.retain(|_, one| !too_many && Arc::strong_count(&one.module) > 1);
    }
    drop(parsed);
    own_heap::trim();
}

struct Parsed {
    symbols: Symbols,
    judge: Judge,
    module: Arc<Module>,
}

impl Parsed {
    fn new(module: Arc<Module>) -> Self {
        let symbols =
            Symbols::new(module.debug.as_ref().unwrap_or(&module.elf), module.supplement.as_ref());
        PARSED_MODULES.fetch_add(1, Relaxed);
        Self { symbols, judge: Judge::default(), module }
    }

    fn call(&mut self, address: u64) -> Call {
        let Module { elf, debug, .. } = &*self.module;
        let files = Vec::from_iter(debug.iter().chain([elf]));
        Call {
            frames: self.symbols.frames(&files, address),
            passes: self.judge.passes(elf, address),
        }
    }
}

impl Drop for Parsed {
    fn drop(&mut self) {
        PARSED_MODULES.fetch_sub(1, Relaxed);
    }
}
