//! Sums the blocks' shortest paths by the sites that they pass.
//!
//! A path that comes back to a site is cut back to its first visit, so a list of any length, or of
//! alternating sites, is one step.

use rustc_hash::FxHashMap;

use super::{
    fields,
    tally::{Tally, top},
};
use crate::{
    model::{
        SiteIndex,
        scan::{Holder, Step},
    },
    scan::{
        cache::{self, AHEAD},
        graph::{
            edges::{NONE, Node},
            roots::Rank,
        },
        names::NO_ROUTE,
        survey::Survey,
    },
};

/// Roots listed for a site.
const MOST_HOLDERS: usize = 16;
/// In a longer path, each further site replaces the last.
const MOST_STEPS: usize = 32;
/// Beyond this many different paths, new ones name only their root.
const MOST_PATHS: usize = 1 << 20;

/// A sequence of sites from a root.
struct Path {
    root: Node,
    /// The path without its last site, and that site. `None` for the root alone.
    last: Option<(u32, SiteIndex)>,
    held: Tally,
    inferred_bytes: f64,
    /// The blocks of the step before that point to this one's, and the last one counted.
    holders: (f64, Node),
    /// The node just below the root that most blocks hang from, and its lead in that vote.
    entry: (Node, u32),
    /// The first block that was reached from that node.
    example: Node,
    /// A block with the route that most of them have, and that one's lead in the vote.
    usual: (Node, u32),
}

/// What a node hands down to those that it holds.
#[derive(Clone, Copy, Default)]
struct Place {
    path: u32,
    /// The nearest traced block at or above it.
    block: Node,
    entry: Node,
    inferred: bool,
}

/// What holds one site's blocks.
pub struct Held {
    /// The roots that hold the most, each with the path that most of its bytes take.
    pub largest: Vec<Holder>,
    /// What all the roots that count hold, and how many they are.
    pub bytes: u64,
    pub roots: u64,
    pub weak: Tally,
}

pub struct Paths<'a> {
    survey: &'a Survey,
    paths: Vec<Path>,
    places: Vec<Place>,
    extended: FxHashMap<(u32, SiteIndex), u32>,
}

impl<'a> Paths<'a> {
    pub fn new(survey: &'a Survey) -> Self {
        let Survey { graph, reach, .. } = survey;
        let places = cache::table(graph.edges.nodes(), |_| Place::default());
        let mut paths = Self { survey, paths: Vec::new(), places, extended: FxHashMap::default() };
        for (done, &node) in reach.order.iter().enumerate() {
            paths.prefetch(&reach.order[done..]);
            paths.places[node as usize] = match reach.parent(node).filter(|&above| above != node) {
                Some(above) => paths.descend(paths.places[above as usize], node),
                None => {
                    Place { path: paths.add(node, None), block: NONE, entry: NONE, inferred: false }
                }
            };
        }
        for (mapping, root) in &graph.other_mappings {
            let path = paths.extend(paths.places[*root as usize].path, mapping.site);
            paths.paths[path as usize].held += Tally::of(mapping);
        }
        paths
    }

    fn prefetch(&self, queue: &[Node]) {
        let Survey { graph, reach, .. } = self.survey;
        if let (Some(&near), Some(&far)) = (queue.get(AHEAD), queue.get(2 * AHEAD)) {
            reach.prefetch(far);
            graph.nodes.prefetch(far);
            cache::prefetch(graph.block(near));
            cache::prefetch(self.places.get(near as usize));
            cache::prefetch(reach.parent(near).and_then(|above| self.places.get(above as usize)));
        }
    }

    fn descend(&mut self, above: Place, node: Node) -> Place {
        let graph = &self.survey.graph;
        let entry = if above.entry == NONE { node } else { above.entry };
        let Some(block) = graph.block(node) else {
            return Place { entry, inferred: true, ..above };
        };
        let place =
            Place { path: self.extend(above.path, block.site), block: node, entry, ..above };
        let (path, tally) = (&mut self.paths[place.path as usize], Tally::of(block));
        path.held += tally;
        path.inferred_bytes += if above.inferred { tally.bytes } else { 0.0 };
        // A search visits one block's children together, so a change of holder is a new holder.
        if path.last.is_some_and(|(before, _)| before == above.path)
            && path.holders.1 != above.block
        {
            let weight = graph.block(above.block).map_or(0.0, |holder| Tally::of(holder).objects);
            path.holders = (path.holders.0 + weight, above.block);
        }
        if path.example == NONE || path.entry.1 == 0 {
            path.example = node;
        }
        let route = |node| self.survey.names.route_of(node);
        path.usual = match path.usual {
            (_, 0) => (node, 1),
            (leader, lead) => {
                (leader, if route(leader) == route(node) { lead + 1 } else { lead - 1 })
            }
        };
        path.entry = match path.entry {
            (_, 0) => (entry, 1),
            (leader, lead) => (leader, if leader == entry { lead + 1 } else { lead - 1 }),
        };
        place
    }

    fn add(&mut self, root: Node, last: Option<(u32, SiteIndex)>) -> u32 {
        let (held, holders, entry) = (Tally::default(), (0.0, NONE), (NONE, 0));
        self.paths.push(Path {
            root,
            last,
            held,
            inferred_bytes: 0.0,
            holders,
            entry,
            example: NONE,
            usual: (NONE, 0),
        });
        self.paths.len() as u32 - 1
    }

    /// The path and each shorter one, down to the root alone.
    fn prefixes(&self, path: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(path), |&path| Some(self.paths[path as usize].last?.0))
    }

    fn extend(&mut self, mut path: u32, site: SiteIndex) -> u32 {
        if let Some(&known) = self.extended.get(&(path, site)) {
            return known;
        }
        let ends_here = |&path: &u32| self.paths[path as usize].last.is_some_and(|l| l.1 == site);
        if let Some(earlier) = self.prefixes(path).find(ends_here) {
            return earlier;
        }
        let length = self.prefixes(path).count() - 1;
        let back = if self.paths.len() >= MOST_PATHS { length } else { length / MOST_STEPS };
        path = self.prefixes(path).nth(back).unwrap_or(path);
        let known = self.extended.get(&(path, site)).copied();
        let root = self.paths[path as usize].root;
        let longer = known.unwrap_or_else(|| self.add(root, Some((path, site))));
        self.extended.insert((path, site), longer);
        longer
    }

    pub fn by_site(&self) -> Vec<Held> {
        let sites = self.survey.sites.len();
        let mut roots = vec![FxHashMap::<Node, (f64, &Path)>::default(); sites];
        let mut weak = vec![Tally::default(); sites];
        for path in &self.paths {
            let Some((_, site)) = path.last else { continue };
            if self.is_weak(path) {
                weak[site as usize] += path.held;
                continue;
            }
            let (bytes, main) = roots[site as usize].entry(path.root).or_insert((0.0, path));
            *bytes += path.held.bytes;
            if path.held.bytes > main.held.bytes {
                *main = path;
            }
        }
        let holder = |(_, (bytes, path)): (Node, (f64, &Path))| {
            let inferred = path.inferred_bytes * 2.0 > path.held.bytes;
            let usual = Some(path.usual.0).filter(|&it| self.survey.names.route_of(it) != NO_ROUTE);
            self.holder(path, bytes, (path.entry.0, usual.unwrap_or(path.example)), inferred)
        };
        let held = roots.into_iter().zip(weak).map(|(roots, weak)| Held {
            bytes: roots.values().map(|(bytes, _)| bytes).sum::<f64>().round() as u64,
            roots: roots.len() as u64,
            largest: top(roots, MOST_HOLDERS, |(bytes, _)| *bytes)
                .into_iter()
                .map(holder)
                .collect(),
            weak,
        });
        held.collect()
    }

    /// The path to one block, unless it is lost.
    pub fn to(&self, node: Node) -> Option<Holder> {
        let block = self.survey.graph.block(node).filter(|_| self.survey.reach.has(node))?;
        let place = self.places[node as usize];
        let path = &self.paths[place.path as usize];
        Some(self.holder(path, block.size as f64, (place.entry, node), place.inferred))
    }

    /// Whether the node is held, and by a root that counts.
    pub fn holds(&self, node: Node) -> bool {
        let path = &self.paths[self.places[node as usize].path as usize];
        self.survey.reach.has(node) && !self.is_weak(path)
    }

    fn is_weak(&self, path: &Path) -> bool {
        self.survey.graph.root(path.root).is_some_and(|root| root.rank == Rank::Weak)
    }

    fn holder(
        &self,
        path: &Path,
        bytes: f64,
        (entry, example): (Node, Node),
        inferred: bool,
    ) -> Holder {
        let Survey { graph, sites, .. } = self.survey;
        let (mut via, mut steps, mut below) = (Vec::new(), Vec::new(), path);
        while let Some(above) = below.last.map(|(above, _)| &self.paths[above as usize])
            && let Some((_, site)) = above.last
        {
            let (site, objects) = (&sites[site as usize], below.holders.0.round() as u64);
            via.insert(0, site.id.clone());
            steps.insert(0, Step { function: site.function(), objects: objects.max(1) });
            below = above;
        }
        let root = &graph.roots[path.root as usize - graph.nodes.count()];
        let route =
            (example != NONE).then(|| fields::route(self.survey, path.root, example)).flatten();
        Holder {
            root: route.as_ref().and_then(|it| it.root_name.clone()).unwrap_or(root.name.clone()),
            root_kind: root.kind,
            root_offset: graph.root_offset(path.root, entry),
            by_field: route.as_ref().is_some_and(|it| it.by_field),
            path: route.map(|it| it.path),
            bytes: bytes.round() as u64,
            via,
            steps,
            inferred,
            ..Holder::default()
        }
    }
}
