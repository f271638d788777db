//! Puts newly found names into a process's frames, and wherever else the report repeats them.

use std::collections::HashMap;

use regex::Regex;

use crate::{
    model::{Frame, ModuleFile, Process, scan::Origin, wrapper},
    verdict,
};

/// `found` gives the frames at an offset in a module, innermost first. Site ids stay as they are.
pub fn frames<'a>(process: &mut Process, found: impl Fn(&ModuleFile, u64) -> Option<&'a [Frame]>) {
    let modules = process.modules.clone();
    let better = |call: &[Frame]| {
        let old = call.last()?;
        let new = found(modules.get(old.module_index? as usize)?, old.offset?)?;
        let detail = |frame: &Frame| (frame.function.is_some(), frame.file.is_some());
        let placed = |frame: &Frame| {
            let Frame { function, file, line, inlined, .. } = frame.clone();
            Frame { function, file, line, inlined, ..old.clone() }
        };
        (detail(new.last()?) > detail(old)).then(|| new.iter().map(placed).collect())
    };
    let change = |call: &[Frame]| better(call).unwrap_or_else(|| call.to_vec());
    for stack in process.cpu.iter_mut().flatten() {
        stack.frames =
            stack.frames.split_inclusive(|frame| !frame.inlined).flat_map(change).collect();
    }
    replace(process, change);
}

/// Passes the blame on from the functions whose names match.
pub fn wrappers(process: &mut Process, patterns: &[Regex]) {
    replace(process, |call| {
        let mut call = call.to_vec();
        wrapper::mark(&mut call, patterns);
        call
    });
}

/// `change` takes one call at a time: a function, after what is inlined in it.
fn replace(process: &mut Process, change: impl Fn(&[Frame]) -> Vec<Frame>) {
    let mut functions = HashMap::new();
    for site in &mut process.sites {
        let frames =
            site.frames.split_inclusive(|frame| !frame.inlined).flat_map(&change).collect();
        if frames != site.frames {
            site.frames = frames;
            functions.insert(site.id.clone(), site.function());
        }
    }
    if !functions.is_empty() {
        holders(process, &functions);
        regroup(process);
    }
}

/// `functions` is by site id.
fn holders(process: &mut Process, functions: &HashMap<String, String>) {
    let rename = |id: &str, name: &mut String| {
        if let Some(function) = functions.get(id) {
            name.clone_from(function);
        }
    };
    let origin =
        |origin: &mut Origin| origin.site.iter().for_each(|id| rename(id, &mut origin.name));
    let largest = process.scan.summary.iter_mut().flat_map(|scan| &mut scan.largest_holders);
    largest.for_each(|holder| origin(&mut holder.origin));
    for site in &mut process.sites {
        for holder in site.scan.held_by.iter_mut().flatten() {
            holder
                .via
                .iter()
                .zip(&mut holder.steps)
                .for_each(|(id, step)| rename(id, &mut step.function));
        }
        let Some(detail) = &mut site.scan.detail else { continue };
        detail.pointed_from.iter_mut().for_each(|referrer| origin(&mut referrer.origin));
        let shares =
            detail.lost.iter_mut().flat_map(|lost| &mut lost.parts).chain(&mut detail.lost_with);
        shares.for_each(|share| rename(&share.site, &mut share.function));
    }
}

/// The process's own figures are kept, as they may count sites that a filter has left out.
fn regroup(process: &mut Process) {
    let before = process.trend.clone();
    verdict::conclude(process);
    let groups = std::mem::replace(&mut process.trend, before).groups;
    process.trend.groups = groups;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::{
            Verdict,
            scan::{Holder, Step},
        },
        report::fixture,
    };

    #[test]
    fn new_names_reach_findings_and_holders_and_never_replace_better_ones() {
        let at = |offset, frame| Frame { module_index: Some(0), offset: Some(offset), ..frame };
        let named = |name: &str| Frame { function: Some(name.into()), ..Frame::default() };
        let mut site = fixture::site(&["id"], 8, Verdict::Leaking);
        site.frames = [at(1, Frame::default()), at(2, named("main"))].into();
        let holder =
            Holder { via: vec!["id".into()], steps: vec![Step::default()], ..Holder::default() };
        site.scan.held_by = Some(vec![holder]);
        let mut process =
            Process { modules: vec![ModuleFile::default()], ..fixture::process(vec![site]) };

        let found = [named("grow")];
        frames(&mut process, |_, _| Some(&found));
        let site = &process.sites[0];
        assert_eq!(site.frames[..], [at(1, named("grow")), at(2, named("main"))]);
        assert_eq!(site.scan.held_by.as_ref().unwrap()[0].steps[0].function, "grow");
        assert_eq!(process.trend.groups[0].frame.label(), "grow");
    }
}
