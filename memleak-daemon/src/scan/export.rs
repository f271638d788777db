//! Writes a scan's graph for other tools: by site for Graphviz, by block as JSON Lines.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, BufWriter, Write},
};

use serde::{Deserialize, Serialize};

use super::{
    classes::Classes,
    findings::{
        groups::{self, Group},
        paths::{Held, Paths},
        tally::{Tally, top},
    },
    graph::{edges::Node, roots},
    survey::Survey,
};
use crate::{
    model::{Kind, Mode},
    units,
};

/// Graphviz takes minutes over more than this, and nobody could read it.
const MOST_SITES: usize = 200;
const MOST_ARROWS: usize = 600;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Export {
    Graph,
    Dump,
}

impl Export {
    pub(super) fn write(self, survey: &Survey, out: &mut dyn Write) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(64 << 10, out);
        match self {
            Self::Graph => graph(survey, &mut out)?,
            Self::Dump => dump(survey, &mut out)?,
        }
        out.flush()
    }
}

/// Whether no root that counts holds the node. Of a stale block, that proves nothing.
fn is_unreachable(survey: &Survey, paths: &Paths, node: Node) -> bool {
    let heap = &survey.graph.snapshot.heap;
    survey.graph.block(node).is_some_and(|block| !heap.is_stale(block)) && !paths.holds(node)
}

fn graph(survey: &Survey, out: &mut impl Write) -> io::Result<()> {
    let (graph, paths) = (&survey.graph, Paths::new(survey));
    let mut totals = BTreeMap::<_, (Tally, Tally)>::new();
    for (node, block) in graph.blocks() {
        let (live, unreachable) = totals.entry(block.site).or_default();
        *live += Tally::of(block);
        if is_unreachable(survey, &paths, node) {
            *unreachable += Tally::of(block);
        }
    }
    let count = totals.len();
    let sites = BTreeMap::from_iter(top(totals, MOST_SITES, |(live, _)| live.rounded().0 as f64));
    let shown = |group| !matches!(group, Group::Site(site) if !sites.contains_key(&site));
    let links = groups::links(graph).into_iter();
    let links = links.filter(|&((from, to), _)| shown(from) && sites.contains_key(&to));
    let links = top(links, MOST_ARROWS, |&pointers| pointers as f64);
    let entries = inferred_entries(survey, &paths);

    let mode = graph.snapshot.heap.mode;
    let estimated =
        if mode == Mode::Exact { String::new() } else { format!(", {mode}: estimates") };
    let title =
        format!("process {}: {} of {count} sites{estimated}", graph.snapshot.heap.pid, sites.len());
    writeln!(out, "digraph holders {{\n  rankdir=LR;\n  label={};", quoted(&[title]))?;
    for (&place, (live, unreachable)) in &sites {
        let (site, (bytes, objects)) = (&survey.sites[place as usize], live.rounded());
        let live = format!("{} in {objects}", units::bytes(bytes as f64));
        let mut lines = vec![site.function(), site.id.clone(), live];
        let lost = Some(unreachable.rounded().0).filter(|&bytes| bytes > 0);
        lines.extend(lost.map(|bytes| format!("{} unreachable", units::bytes(bytes as f64))));
        let colour = if lost.is_some() { "red" } else { "black" };
        writeln!(out, "  site{place} [shape=box, color={colour}, label={}];", quoted(&lines))?;
    }
    let name = |group| match group {
        Group::Root(place) => format!("root{place}"),
        Group::Site(place) => format!("site{place}"),
    };
    let untraced = Group::Root(roots::UNTRACED);
    let entries: Vec<_> = entries.into_iter().filter(|&group| shown(group)).collect();
    let sources = links.iter().map(|((from, _), _)| *from).chain(entries.iter().copied());
    for group in sources.chain(entries.first().map(|_| untraced)).collect::<BTreeSet<_>>() {
        if let Group::Root(_) = group {
            writeln!(out, "  {} [label={}];", name(group), quoted(&[group.origin(survey).name]))?;
        }
    }
    for ((from, to), pointers) in links {
        writeln!(out, "  {} -> site{to} [label={pointers}];", name(from))?;
    }
    for group in entries {
        writeln!(out, "  {} -> {} [style=dashed];", name(group), name(untraced))?;
    }
    writeln!(out, "}}")
}

/// The roots from which an inferred path enters untraced memory.
fn inferred_entries(survey: &Survey, paths: &Paths) -> BTreeSet<Group> {
    let holders = paths.by_site().into_iter().flat_map(|Held { largest: holders, .. }| holders);
    let names: BTreeSet<_> = holders.filter(|held| held.inferred).map(|held| held.root).collect();
    let places = survey.graph.roots.iter().enumerate().skip(roots::UNKNOWN + 1);
    let named = places.filter(|(_, root)| names.contains(&root.name));
    named.take(MOST_SITES).map(|(place, _)| Group::Root(place)).collect()
}

/// The target chose its names, so nothing in them may mean anything to Graphviz.
fn quoted(lines: &[String]) -> String {
    let escape = |line: &String| {
        let short: String = units::printable(line).chars().take(80).collect();
        short.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
    };
    format!("\"{}\"", lines.iter().map(escape).collect::<Vec<_>>().join("\\n"))
}

#[derive(Serialize)]
struct Line<'a> {
    address: u64,
    size: u64,
    site: &'a str,
    kind: Kind,
    weight: f32,
    class: Option<&'a str>,
    unreachable: bool,
    roots: Vec<&'a str>,
    references: Vec<u64>,
}

fn dump(survey: &Survey, out: &mut impl Write) -> io::Result<()> {
    let (graph, paths, mut classes) = (&survey.graph, Paths::new(survey), Classes::new(survey));
    let roots = (graph.root_node(0)..graph.edges.nodes() as Node)
        .flat_map(|root| graph.edges.from(root).iter().map(move |&to| (to, root)));
    let roots: BTreeSet<_> = roots.collect();
    let others = graph.other_mappings.iter().map(|(mapping, root)| (Err(*root), mapping));
    for (node, block) in graph.blocks().map(|(node, block)| (Ok(node), block)).chain(others) {
        let (targets, holders): (&[Node], Vec<_>) = match node {
            Ok(node) => {
                let holders = roots.range((node, 0)..(node + 1, 0)).map(|(_, root)| *root);
                (graph.edges.from(node), holders.collect())
            }
            Err(root) => (&[], vec![root]),
        };
        let targets = targets.iter().filter_map(|&to| graph.block(to));
        let mut references: Vec<_> = targets.map(|to| to.address).collect();
        references.sort_unstable();
        references.dedup();
        let (site, class) =
            (&survey.sites[block.site as usize], node.ok().and_then(|node| classes.of(node)));
        let line = Line {
            address: block.address,
            size: block.size,
            site: &site.id,
            kind: site.kind,
            weight: block.weight,
            class: class.as_deref(),
            unreachable: node.is_ok_and(|node| is_unreachable(survey, &paths, node)),
            roots: holders.iter().filter_map(|&root| Some(&*graph.root(root)?.name)).collect(),
            references,
        };
        serde_json::to_writer(&mut *out, &line)?;
        out.write_all(b"\n")?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_text_in_a_label() {
        let lines = ["a\"]; x -> y [\\".to_owned(), "\\N&lt;\n".to_owned()];
        assert_eq!(quoted(&lines), r#""a\"]; x -> y [\\\n\\N&amp;lt;\\n""#);
    }
}
