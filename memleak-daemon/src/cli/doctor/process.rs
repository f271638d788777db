//! What one process offers a tracer.

use super::finding::{Finding, Level};
use crate::{
    probe::{Features, LEADERLESS},
    target::{self, Mapping, Module, Process, Survey},
};

pub const SECCOMP_REMEDY: &str = "update the kernel (6.14 and later stable releases have the fix)";
/// The most modules named on one line.
const MAX_NAMES: usize = 8;

/// Returns a heading, and the findings.
pub fn check(pid: u32, features: Option<Features>) -> (String, Vec<Finding>) {
    let process = match Process::open(pid) {
        Ok(process) => process,
        Err(error) => {
            let finding = Finding::new(Level::Fail, "access", format!("{error:#}"));
            return (format!("Process {pid}"), vec![finding]);
        }
    };
    let survey = target::survey(&process);
    let mut findings = allocators(&survey);
    if survey.leaderless && features.is_some_and(|features| !features.outlives_main_thread) {
        findings.push(Finding::new(Level::Fail, "privileges", LEADERLESS));
    }
    findings.extend(symbols(&survey));
    findings.extend(match survey.modules.iter().find_map(crate::runtime::language_of) {
        Some(language) => {
            Some(Finding::new(Level::Ok, "runtime", format!("its frames are named in {language}")))
        }
        None => generated_code(&process),
    });
    findings.extend(survey.warnings.iter().map(|text| Finding::new(Level::Warn, "coverage", text)));
    findings.extend(hazards(&survey, features));
    (format!("Process {pid} ({})", process.comm().unwrap_or_default()), findings)
}

fn allocators(survey: &Survey) -> Vec<Finding> {
    if let Some(blindness) = survey.blindness() {
        return vec![Finding::new(Level::Fail, "allocator", blindness)];
    }
    if survey.allocators.is_empty() {
        let text = "only Go's own, whose heap is counted if the program keeps its profile";
        let finding = Finding::new(Level::Warn, "allocator", text);
        return vec![finding.remedy("`memleak heap PID` says whether it does")];
    }
    let describe = |module: &Module| {
        let families: Vec<_> = module.plan.families.iter().map(|family| family.name()).collect();
        let probes = &module.plan.probes;
        let stepped = probes.iter().filter(|probe| !probe.is_emulated()).count();
        let (families, name, count) = (families.join(" and "), &module.name, probes.len());
        let text =
            format!("{families} in {name}: {count} probes, {stepped} of them single-stepped");
        Finding::new(Level::Ok, "allocator", text)
    };
    let mut modules: Vec<_> =
        survey.modules.iter().filter(|each| !each.plan.families.is_empty()).collect();
    modules.sort_by_key(|module| module.plan.families[0]);
    modules.into_iter().map(|module| describe(module)).collect()
}

/// The most that a module's frames can show.
#[derive(PartialEq)]
enum Detail {
    Lines,
    Names,
    Exports,
}

fn detail(module: &Module) -> Detail {
    let mut files = std::iter::once(&module.elf).chain(&module.debug);
    if files.clone().any(|elf| elf.has_dwarf()) {
        Detail::Lines
    } else if files.any(|elf| elf.has_section(".symtab")) {
        Detail::Names
    } else {
        Detail::Exports
    }
}

fn symbols(survey: &Survey) -> Vec<Finding> {
    const DEBUG_FILES: &str = "install their debug symbol packages, or build with -g";
    let with = |wanted| names(survey, |module| detail(module) == wanted);
    let warn = |topic, text, remedy| Finding::new(Level::Warn, topic, text).remedy(remedy);
    [
        with(Detail::Lines).map(|names| {
            Finding::new(Level::Ok, "symbols", format!("functions and lines: {names}"))
        }),
        with(Detail::Names)
            .map(|names| warn("symbols", format!("functions, but no lines: {names}"), DEBUG_FILES)),
        with(Detail::Exports).map(|names| {
            warn(
                "symbols",
                format!("exported functions only, or module+offset: {names}"),
                DEBUG_FILES,
            )
        }),
        names(survey, |module| !module.elf.has_section(".eh_frame")).map(|names| {
            let text = format!("no unwind tables, so stacks may be cut short: {names}");
            warn("stacks", text, "build with -fasynchronous-unwind-tables, or with frame pointers")
        }),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// The names of the modules that pass a test, if any does.
fn names(survey: &Survey, test: impl Fn(&Module) -> bool) -> Option<String> {
    let all: Vec<&str> =
        survey.modules.iter().filter(|each| test(each)).map(|each| &*each.name).collect();
    match all.len() {
        0 => None,
        1..=MAX_NAMES => Some(all.join(", ")),
        count => Some(format!("{} and {} more", all[..MAX_NAMES].join(", "), count - MAX_NAMES)),
    }
}

fn generated_code(process: &Process) -> Option<Finding> {
    let maps = process.maps()?;
    let copies = target::copied_code(process, &maps);
    let is_copy =
        |each: &Mapping| copies.iter().any(|(copy, _)| each.range.contains(&copy.range.start));
    maps.iter().find(|each| each.executable && each.is_named("") && !is_copy(each))?;
    let map = format!("/tmp/perf-{}.map", process.inner_pid());
    Some(match crate::stack::PerfMap::new(process).and_then(|map| map.open()) {
        Some(_) => Finding::new(Level::Ok, "JIT code", format!("named from {map}")),
        None => {
            Finding::new(Level::Warn, "JIT code", format!("its frames have no names without {map}"))
                .remedy("have its runtime write that file, as for `perf`")
        }
    })
}

fn hazards(survey: &Survey, features: Option<Features>) -> Vec<Finding> {
    let hazard = |text: &str| Finding::new(Level::Fail, "hazards", text);
    let mut found: Vec<_> = survey.hazards.iter().map(|it| hazard(&it.to_string())).collect();
    match features.filter(|_| survey.seccomp) {
        Some(features) if !features.spares_seccomp => found.push(
            hazard("it runs under seccomp, and this kernel's return probes would kill it")
                .remedy(SECCOMP_REMEDY),
        ),
        None if survey.seccomp => {
            let text = "it runs under seccomp, and this kernel could not be tried with that";
            found.push(Finding::new(Level::Warn, "hazards", text));
        }
        _ => {}
    }
    if found.is_empty() {
        found.push(Finding::new(Level::Ok, "hazards", "none found"));
    }
    found
}
