//! What a process offers a tracer, and what stands in the way.

use std::{collections::HashMap, fmt, sync::Arc};

use super::{Family, Mapping, Module, Process};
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
    /// Every ELF file with code in the process, in address order.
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
    opened: HashMap<Mapping, Arc<Module>>,
}

pub fn survey(process: &Process) -> Survey {
    survey_after(process, &Survey::default())
}

/// Opens only the files that have been mapped since an `earlier` survey of the same process.
pub fn survey_after(process: &Process, earlier: &Survey) -> Survey {
    let mut survey = Survey {
        seccomp: process.any_thread_has("Seccomp", |mode| mode != "0"),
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
            Ok(module) => survey.add(process, mapping, module),
            // JIT compilers map code from files that aren't ELF.
            Err(_) if mapping.path.to_string_lossy().starts_with("/memfd:") => {}
            Err(error) => {
                survey.warnings.push(format!("cannot use {}: {error}", mapping.path.display()))
            }
        }
    }
    survey.allocators.sort();
    survey.allocators.dedup();
    if survey.go && !survey.allocators.is_empty() {
        let warning = "this is a Go program: only its C allocations are seen, not Go's own heap. \
                       For that, use Go's pprof; `memleak map` shows both";
        survey.warnings.push(warning.to_owned());
    }
    survey
}

impl Survey {
    /// Why the heap can't be seen, and what still works.
    pub fn blindness(&self) -> Option<String> {
        let cause = if self.go {
            "it is a Go program, whose heap can't be seen (use Go's pprof for stacks)"
        } else if self.modules.is_empty() {
            &format!("it has no readable {} ELF code, so its heap can't be seen", arch::NAME)
        } else {
            "no module has symbols for malloc and free, as in a stripped static binary, so its heap \
             can't be seen (run an unstripped build for stacks)"
        };
        self.allocators.is_empty().then(|| {
            format!(
                "no allocator found: {cause}. `memleak map`, and the daemon's resident memory \
                 metrics, still work"
            )
        })
    }

    fn add(&mut self, process: &Process, mapping: &Mapping, module: Arc<Module>) {
        self.check_code(process, mapping, &module);
        self.opened.insert(mapping.clone(), module.clone());
        if self.modules.iter().any(|known| Arc::ptr_eq(known, &module)) {
            return;
        }
        self.go |= module.elf.has_section(".go.buildinfo");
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
    fn check_code(&mut self, process: &Process, mapping: &Mapping, module: &Module) {
        let debugged = !module.plan.probes.is_empty()
            && process.status("TracerPid").is_some_and(|pid| pid != "0" && !is_own_thread(&pid));
        for probe in &module.plan.probes {
            let address =
                mapping.range.start.wrapping_add(probe.file_offset.wrapping_sub(mapping.offset));
            let (mut running, stored) =
                ([0; 2 * BREAKPOINT.len()], module.elf.bytes_at(probe.address).unwrap_or_default());
            if !mapping.range.contains(&address) || process.read(address, &mut running).is_err() {
                continue;
            }
            let trapped = running.starts_with(BREAKPOINT);
            self.unprobed |= !trapped;
            // With no debugger there, a breakpoint is another uprobe, and can be shared.
            let same = |(running, stored): (&[u8], &[u8])| {
                running == stored || running == BREAKPOINT && !debugged
            };
            if !running.chunks(BREAKPOINT.len()).zip(stored.chunks(BREAKPOINT.len())).all(same) {
                let (function, module) = (probe.function.to_string(), module.name.clone());
                self.hazards.push(Hazard::Patched { function, module });
            }
        }
    }
}

fn is_own_thread(id: &str) -> bool {
    std::path::Path::new("/proc/self/task").join(id).exists()
}
