//! What a process offers a tracer, and what stands in the way.

use std::{collections::HashMap, fmt, sync::Arc};

use super::{
    Family, Mapping, Module, Probe, Process, copied_code,
    reach::{self, Obstacle},
    unseen::Unseen,
};
use crate::arch::{self, BREAKPOINT};

/// The most modules opened for one process.
pub const MAX_MODULES: usize = 2048;

/// Why probing would not be safe.
pub enum Hazard {
    ShadowStack,
    Patched { function: String, module: Arc<str> },
}

impl fmt::Display for Hazard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ShadowStack => f.write_str(
                "it runs with a shadow stack, which return probes break on some kernels; start it \
                 with GLIBC_TUNABLES=glibc.cpu.hwcaps=-SHSTK to trace it",
            ),
            Self::Patched { function, module } => write!(
                f,
                "{function} in {module} has been changed in memory, by a debugger or a hot patch, \
                 and a probe could corrupt it; remove the breakpoint or the patch"
            ),
        }
    }
}

#[derive(Default)]
pub struct Survey {
    /// Every ELF file with code in the process.
    pub modules: Vec<Arc<Module>>,
    /// The one that likely serves `malloc` first.
    pub allocators: Vec<Family>,
    pub go: bool,
    /// Some thread runs under seccomp.
    pub seccomp: bool,
    /// Some probe's place has no breakpoint.
    pub unprobed: bool,
    /// One for the whole process comes first.
    pub hazards: Vec<Hazard>,
    /// What will be missing from a report.
    pub warnings: Vec<String>,
    /// The main thread has exited, which leaves only perf-event links.
    pub leaderless: bool,
    unseen: Vec<Unseen>,
    pub(super) opened: HashMap<Mapping, Arc<Module>>,
}

pub fn survey(process: &Process) -> Survey {
    survey_after(process, &Survey::default())
}

/// Opens only the files that have been mapped since an `earlier` survey of the same process.
pub fn survey_after(process: &Process, earlier: &Survey) -> Survey {
    let mut survey = Survey {
        seccomp: process.any_thread_has("Seccomp", |mode| mode != "0"),
        leaderless: process.live_thread().is_some_and(|thread| thread != process.pid()),
        ..Survey::default()
    };
    if arch::has_shadow_stack(|field| process.status(field)) {
        survey.hazards.push(Hazard::ShadowStack);
    }
    let (task, maps) = (process.task(), process.maps().unwrap_or_default());
    let mut code: Vec<_> = maps.iter().filter(|m| m.executable && m.is_file()).collect();
    if code.len() > MAX_MODULES {
        // The program lies lowest, and the libraries that it started with highest.
        let left_out = code.drain(16..code.len() - MAX_MODULES + 16).count();
        survey
            .warnings
            .push(format!("{left_out} mappings of code were not searched for allocators"));
    }
    for mapping in code {
        match earlier.opened.get(mapping).cloned().map_or_else(|| Module::open(&task, mapping), Ok)
        {
            Ok(module) => {
                // Probes that are in go on firing, whatever has happened to the mapping since.
                if !survey.check_code(process, mapping, &module) {
                    let obstacle = reach::obstacle(&task, mapping, &module);
                    survey.unseen.extend(obstacle.map(|it| Unseen::behind(it, &module)));
                }
                survey.opened.insert(mapping.clone(), module.clone());
                survey.add(module);
            }
            // JIT compilers map code from files that aren't ELF.
            Err(_) if mapping.path.to_string_lossy().starts_with("/memfd:") => {}
            Err(error) => {
                survey.warnings.push(format!("cannot use {}: {error}", mapping.path.display()))
            }
        }
    }
    for (mapping, module) in copied_code(process, &maps) {
        if probes_in(&mapping, &module).next().is_some() {
            survey.unseen.push(Unseen::behind(Obstacle::Copied, &module));
        }
        survey.add(module);
    }
    survey.allocators.sort();
    survey.allocators.dedup();
    survey.unseen.extend(survey.modules.iter().filter_map(|it| Unseen::inlined(it, &maps)));
    let lesser = survey.unseen.iter().filter(|it| !survey.is_blinded_by(it));
    let lesser: Vec<_> = lesser.map(|it| it.cause.clone()).collect();
    survey.warnings.extend(lesser);
    survey
}

impl Survey {
    /// Why the heap can't be seen, and what still works.
    pub fn blindness(&self) -> Option<String> {
        const OTHERWISE: &str =
            "`memleak map`, and the daemon's resident memory metrics, still work";
        if let Some(unseen) = self.unseen.iter().find(|it| self.is_blinded_by(it)) {
            return Some(format!("{}. {OTHERWISE}", unseen.cause));
        }
        let cause = if self.modules.is_empty() {
            &format!("it has no readable {} ELF code, so its heap can't be seen", arch::HOST.name)
        } else {
            "no module has symbols for malloc and free, as in a stripped static binary, so its heap \
             can't be seen (install its debug file, or run an unstripped build, for stacks)"
        };
        // A Go program needs no `malloc`, and the census reads its own heap.
        (self.allocators.is_empty() && !self.go)
            .then(|| format!("no allocator found: {cause}. {OTHERWISE}"))
    }

    /// Why some of the heap, or all, can't be seen.
    pub fn blind_spot(&self) -> Option<String> {
        self.blindness().or_else(|| Some(self.unseen.first()?.cause.clone()))
    }

    fn is_blinded_by(&self, unseen: &Unseen) -> bool {
        unseen.family.is_some_and(|family| self.allocators.iter().all(|&other| family <= other))
    }

    fn add(&mut self, module: Arc<Module>) {
        if self.modules.iter().any(|known| Arc::ptr_eq(known, &module)) {
            return;
        }
        self.go |= module.elf.is_go();
        self.allocators.extend(&module.plan.families);
        if !module.plan.skipped.is_empty() {
            let functions = module.plan.skipped.join(", ");
            self.warnings.push(format!(
                "not traced, as no safe probe was found: {functions} in {}",
                module.name
            ));
        }
        self.modules.push(module);
    }

    /// The kernel runs and restores a probed instruction from the file, which would undo a patch.
    /// Returns whether each probe's place in the mapping has a breakpoint.
    fn check_code(&mut self, process: &Process, mapping: &Mapping, module: &Module) -> bool {
        let debugged = !module.plan.probes.is_empty() && process.is_debugged();
        let mut all_trapped = true;
        for (address, probe) in probes_in(mapping, module) {
            let (mut running, stored) =
                ([0; 2 * BREAKPOINT.len()], module.elf.bytes_at(probe.address).unwrap_or_default());
            if process.read(address, &mut running).is_err() {
                all_trapped = false;
                continue;
            }
            let trapped = running.starts_with(BREAKPOINT);
            self.unprobed |= !trapped;
            all_trapped &= trapped;
            // With no debugger there, a breakpoint is another uprobe, and can be shared.
            let same = |(running, stored): (&[u8], &[u8])| {
                running == stored || running == BREAKPOINT && !debugged
            };
            if !running.chunks(BREAKPOINT.len()).zip(stored.chunks(BREAKPOINT.len())).all(same) {
                let (function, module) = (probe.function.to_string(), module.name.clone());
                self.hazards.push(Hazard::Patched { function, module });
            }
        }
        all_trapped
    }
}

/// The probes that lie in a mapping, and their addresses there.
fn probes_in<'a>(mapping: &Mapping, module: &'a Module) -> impl Iterator<Item = (u64, &'a Probe)> {
    let bias = mapping.range.start.wrapping_sub(mapping.offset);
    let all = module.plan.probes.iter().map(move |it| (it.file_offset.wrapping_add(bias), it));
    all.filter(|(address, _)| mapping.range.contains(address))
}
