//! The functions that take the most processor time.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use super::{
    fit,
    form::Form,
    style::{Style, clipped, counted, say},
};
use crate::model::{Frame, Language, Process, Report, cpu::Stack};

/// Programs, functions that run, and their callers: in brief, and in full.
const BRIEF: [usize; 3] = [2, 8, 5];
const FULL: [usize; 3] = [16, 40, 20];
/// A function with less than this share is left out. A caller with more than all but that, as `main`
/// has, says nothing.
const SLIGHT: f64 = 0.01;

/// The samples in which a function was running, and those in which it was anywhere on the stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Share {
    own: u64,
    total: u64,
}

/// A table for each program, whose processes count together.
pub fn render(report: &Report, form: Form) -> String {
    let [most, rows @ ..] = if form.full { FULL } else { BRIEF };
    let mut programs = BTreeMap::<_, Vec<_>>::new();
    for process in report.processes.iter().filter(|it| it.cpu.is_some()) {
        programs.entry((&process.executable, &process.comm)).or_default().push(process);
    }
    let mut programs = Vec::from_iter(programs.into_values());
    programs.sort_by_cached_key(|processes| Reverse(sum(stacks(processes).map(|it| it.samples))));
    let mut out = String::new();
    for processes in programs.iter().take(most) {
        write(&mut out, processes, rows, Style { colour: form.colour });
    }
    if let Some(more @ 1..) = programs.len().checked_sub(most) {
        say!(out, "\n  and {} with less", counted(more as u64, "more program"));
    }
    out
}

fn sum(counts: impl Iterator<Item = u64>) -> u64 {
    counts.fold(0, u64::saturating_add)
}

fn stacks<'a>(processes: &[&'a Process]) -> impl Iterator<Item = &'a Stack> {
    processes.iter().flat_map(|process| process.cpu.iter().flatten())
}

fn write(out: &mut String, processes: &[&Process], rows: [usize; 2], style: Style) {
    let whose = match processes {
        [only] => format!("{} ({})", clipped(&only.comm, 32), only.pid),
        all => format!("{} processes named {}", all.len(), clipped(&all[0].comm, 32)),
    };
    let title = style.bold(&format!("CPU time of {whose}"));
    let sampling = || processes.iter().filter_map(|process| process.cpu_sampling);
    let (taken, lost) =
        (sum(sampling().map(|it| it.taken)), sum(sampling().map(|it| it.lost_samples)));
    let all = sum(stacks(processes).map(|stack| stack.samples));
    let lost = if lost > 0 { format!("; {lost} more were lost") } else { String::new() };
    if all == 0 {
        say!(out, "\n{title}: no sample found it running{lost}");
        return;
    }
    let seconds = sampling().next().unwrap_or_default().seconds(all);
    // Twice the standard error of a share of one half, which has the largest.
    let error = 100.0 / (taken.max(1) as f64).sqrt();
    say!(out, "\n{title}: about {seconds:.1} s");
    say!(out, "  Estimated to within {error:.0} points, from {}{lost}", counted(taken, "sample"));
    say!(out, "{}", style.dim("     self   total  function"));
    for (name, Share { own, total }) in ranked(stacks(processes), rows) {
        let [own, total] = [own, total].map(|part| 100.0 * part as f64 / all as f64);
        say!(out, "  {own:6.1}% {total:6.1}%  {}", fit::shortened(&name, fit::COLUMNS - 20));
    }
}

/// At most so many functions that run, and then so many of those that call them.
fn ranked<'a>(stacks: impl Iterator<Item = &'a Stack>, most: [usize; 2]) -> Vec<(String, Share)> {
    let (mut shares, mut all) = (BTreeMap::<String, Share>::new(), 0u64);
    for stack in stacks {
        let (names, mut seen) = (functions(&stack.frames), BTreeSet::new());
        for (place, name) in names.iter().enumerate().filter(|(_, name)| seen.insert(*name)) {
            let share = shares.entry(name.clone()).or_default();
            share.own = share.own.saturating_add(if place == 0 { stack.samples } else { 0 });
            share.total = share.total.saturating_add(stack.samples);
        }
        all = all.saturating_add(stack.samples);
    }
    let (mut rows, slight) = (Vec::from_iter(shares), SLIGHT * all as f64);
    rows.sort_by_key(|&(_, share)| Reverse(share));
    let running = rows.iter().take(most[0]).filter(|(_, it)| it.own as f64 >= slight).count();
    let mut callers = rows.split_off(running.max(1).min(rows.len()));
    callers.retain(|(_, it)| (slight..all as f64 - slight).contains(&(it.total as f64)));
    callers.sort_by_key(|(_, share)| Reverse(share.total));
    rows.extend(callers.into_iter().take(most[1]));
    rows
}

/// The one that was running comes first. What is inlined in a function is that function's own time,
/// and so is what a runtime does for one of its language.
fn functions(frames: &[Frame]) -> Vec<String> {
    let language = frames.iter().map(|it| it.language).find(|&it| it != Language::Native);
    let runtime = language.and_then(Language::own_package);
    let is_runtimes = |it: &&Frame| {
        it.language == Language::Native && runtime.is_some() && it.package.as_deref() == runtime
    };
    let name = |frame: &Frame| match (&frame.function, &frame.module, &frame.file) {
        (Some(function), _, Some(file)) if frame.language != Language::Native => {
            format!("{function} [{}]", file.rsplit('/').next().unwrap_or(file))
        }
        (Some(function), ..) => function.to_string(),
        (None, module, _) => format!("[{}]", module.as_deref().unwrap_or("unknown")),
    };
    let mut frames = Vec::from_iter(frames.iter().filter(|it| !is_runtimes(it)));
    let running = frames.iter().position(|it| !it.inlined);
    running.inspect(|&running| frames.swap(0, running));
    let names = Vec::from_iter(frames.into_iter().map(name));
    if names.is_empty() { vec!["[unknown]".to_owned()] } else { names }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stack(samples: u64, functions: &[&str]) -> Stack {
        let frame = |&name: &&str| Frame { function: Some(name.into()), ..Frame::default() };
        Stack { samples, stack_complete: true, frames: functions.iter().map(frame).collect() }
    }

    #[test]
    fn callers_that_divide_the_time_follow_the_functions_that_take_it() {
        let all = [stack(70, &["spin", "a", "a", "main"]), stack(30, &["spin", "b", "main"])];
        let rows = ranked(all.iter(), [5, 5]);
        let rows = Vec::from_iter(rows.iter().map(|(name, it)| (&**name, it.own, it.total)));
        assert_eq!(rows, [("spin", 100, 100), ("a", 0, 70), ("b", 0, 30)]);
    }

    #[test]
    fn an_interpreter_works_for_the_function_that_it_runs() {
        let mut frames = stack(1, &["evaluate", "work"]).frames.to_vec();
        frames[0].package = Some("python".into());
        assert_eq!(functions(&frames[..1]), ["evaluate"]);
        frames[0].inlined = true;
        assert_eq!(functions(&frames), ["work", "evaluate"]);
        (frames[1].language, frames[1].file) = (Language::Python, Some("/srv/app.py".into()));
        assert_eq!(functions(&frames), ["work [app.py]"]);
    }
}
