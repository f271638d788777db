//! Describes one block and its links.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{
    Block, Options, Progress, Source,
    classes::Classes,
    findings::{groups::Group, paths::Paths, retained::Retained},
    graph::edges::Node,
    progress,
    survey::Survey,
};
use crate::{
    arch::PAGE,
    model::{
        Mode, Site,
        scan::{Holder, Origin},
    },
    spans,
    target::space::{AddressSpace, Live},
};

/// The most bytes of a block that are shown.
pub const MOST_CONTENTS: u32 = 64 << 10;
/// Links listed in each direction.
const MOST_LINKS: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Query {
    /// Anywhere in the block.
    pub address: u64,
    /// How many of its bytes to show.
    pub contents: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inspection {
    pub pid: u32,
    pub mode: Mode,
    pub address: u64,
    pub size: u64,
    pub age_seconds: f64,
    pub site: Site,
    pub class: Option<String>,
    /// Null if no path leads to it.
    pub held_by: Option<Holder>,
    pub retained_bytes: Option<u64>,
    pub points_to: Vec<Link>,
    pub points_to_count: u64,
    pub pointed_from: Vec<Link>,
    pub pointed_from_count: u64,
    /// Only on request. A byte on a page that is not resident is null.
    pub contents: Option<Vec<Option<u8>>>,
}

/// A pointer between the block and something else.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Link {
    /// Where in the block the pointer lies, or points.
    pub offset: u64,
    /// Where it points, or lies.
    pub address: u64,
    /// The root or the site at that address.
    #[serde(flatten)]
    pub origin: Origin,
}

pub fn inspect(
    source: &dyn Source,
    query: &Query,
    progress: &mut dyn FnMut(Progress),
) -> Result<Inspection> {
    ensure!(query.contents <= Some(MOST_CONTENTS), "at most {MOST_CONTENTS} bytes can be shown");
    let heap = source.heap()?;
    let unknown = || {
        let pid = source.pid();
        format!(
            "{:#x} is in no block that is traced in process {pid}\n\
             It may be freed, unsampled or from before attaching. `memleak scan {pid}` shows addresses.",
            query.address
        )
    };
    let known = heap.blocks.iter().chain(&heap.mappings).any(|b| b.span().contains(&query.address));
    ensure!(known, unknown());
    drop(heap);
    let survey =
        Survey::take(source, &Options::default(), None, &mut progress::throttle(progress))?;
    let mut inspection = describe(&survey, query.address).with_context(unknown)?;
    if let Some(most) = query.contents {
        let length = inspection.size.min(most.into());
        inspection.contents = Some(contents(source.pid(), inspection.address, length)?);
    }
    Ok(inspection)
}

pub(super) fn describe(survey: &Survey, address: u64) -> Option<Inspection> {
    let (graph, heap) = (&survey.graph, &survey.graph.snapshot.heap);
    let basics = |block: &Block| Inspection {
        pid: heap.pid,
        mode: heap.mode,
        address: block.address,
        size: block.size,
        age_seconds: heap.now.saturating_sub(block.born) as f64 / 1e9,
        site: survey.sites[block.site as usize].clone(),
        ..Inspection::default()
    };
    let Some((node, block)) = graph.nodes.find(address).and_then(|n| Some((n, graph.block(n)?)))
    else {
        let (mapping, root) =
            graph.other_mappings.iter().find(|(m, _)| m.span().contains(&address))?;
        let (root, bytes) = (graph.root(*root)?, mapping.size);
        let holder =
            Holder { root: root.name.clone(), root_kind: root.kind, bytes, ..Holder::default() };
        return Some(Inspection { held_by: Some(holder), ..basics(mapping) });
    };
    let span = block.span();
    let pointers = || graph.snapshot.all_pointers();
    let outward = pointers().filter(|(at, _)| span.contains(at));
    let outward = outward.filter_map(|(at, to)| Some((at, to, graph.nodes.find(to)?)));
    let inward = pointers().filter(|(at, to)| span.contains(to) && !span.contains(at));
    let inward = inward.filter_map(|(at, to)| Some((to, at, graph.nodes.find(at)?)));
    let from_roots = graph.root_pointers.iter().filter(|(_, to, _)| *to == node);
    let from_roots = from_roots.map(|&(root, _, at)| {
        (
            graph.snapshot.pointers.get(at).filter(|to| span.contains(to)).unwrap_or(span.start),
            at,
            root,
        )
    });
    let links = |all: &mut dyn Iterator<Item = (u64, u64, Node)>| {
        let link = |(inside, address, other): (u64, u64, Node)| {
            let origin = Group::of(graph, other).origin(survey);
            Link { offset: inside - span.start, address, origin }
        };
        let listed: Vec<_> = (&mut *all).take(MOST_LINKS).map(link).collect();
        (listed.len() as u64 + all.count() as u64, listed)
    };
    let (points_to_count, points_to) = links(&mut outward.into_iter());
    let (pointed_from_count, pointed_from) = links(&mut from_roots.chain(inward));
    let retained = || Retained::new(survey).tallies[node as usize].rounded().0;
    Some(Inspection {
        class: Classes::new(survey).of(node).map(|name| name.to_string()),
        held_by: Paths::new(survey).to(node),
        retained_bytes: survey.reach.has(node).then(retained),
        points_to,
        points_to_count,
        pointed_from,
        pointed_from_count,
        ..basics(block)
    })
}

fn contents(pid: u32, start: u64, length: u64) -> Result<Vec<Option<u8>>> {
    let (target, mut bytes) = (Live::open(pid, None)?, vec![None; length as usize]);
    let pages = start - start % PAGE..(start + length).next_multiple_of(PAGE);
    for mapping in target.measured_mappings()?.iter().filter(|mapping| mapping.readable) {
        for span in spans::clip(std::slice::from_ref(&pages), mapping.range.clone()) {
            target.sweep(span, &mut |address, words| {
                for (at, byte) in (address..).zip(words.iter().flat_map(|w| w.to_ne_bytes())) {
                    if let Some(slot) = bytes.get_mut(at.wrapping_sub(start) as usize) {
                        *slot = Some(byte);
                    }
                }
                Ok(())
            })?;
        }
    }
    Ok(bytes)
}
