//! The site graph: the pointer graph with each site's blocks as one node.

use rustc_hash::FxHashMap;

use crate::{
    model::{SiteIndex, scan::Origin},
    scan::{
        cache,
        graph::{Graph, edges::Node, roots},
        survey::Survey,
    },
};

/// Pairs of groups beyond this many are not counted.
const MOST_LINKS: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Group {
    /// With its place among the graph's roots. All untraced memory is one.
    Root(usize),
    Site(SiteIndex),
}

impl Group {
    pub fn of(graph: &Graph, node: Node) -> Self {
        let root = || (node as usize).checked_sub(graph.nodes.count()).unwrap_or(roots::UNTRACED);
        graph.block(node).map_or_else(|| Self::Root(root()), |block| Self::Site(block.site))
    }

    pub fn origin(self, survey: &Survey) -> Origin {
        match self {
            Self::Root(place) => {
                let root = &survey.graph.roots[place];
                Origin { name: root.name.clone(), root_kind: Some(root.kind), site: None }
            }
            Self::Site(place) => {
                let site = &survey.sites[place as usize];
                Origin { name: site.function(), root_kind: None, site: Some(site.id.clone()) }
            }
        }
    }
}

/// How many pointers lead from each group to each site.
pub fn links(graph: &Graph) -> FxHashMap<(Group, SiteIndex), u64> {
    // A table this small stays in the cache, where the blocks themselves would not.
    let site = |node| graph.block(node).map_or(SiteIndex::MAX, |block| block.site);
    let sites = cache::table(graph.nodes.count(), |node| site(node as Node));
    let mut links = FxHashMap::default();
    let mut ahead = graph.edges.pairs().skip(4 * cache::AHEAD);
    let all = graph.edges.pairs().filter_map(|(from, to)| {
        cache::prefetch(ahead.next().and_then(|(_, to)| sites.get(to as usize)));
        let site = Some(sites[to as usize]).filter(|&site| from != to && site != SiteIndex::MAX)?;
        Some((Group::of(graph, from), site))
    });
    let mut all = all.peekable();
    while let Some(link) = all.next() {
        // Neighbours are mostly alike, and counting them together saves most of the lookups.
        let alike = std::iter::from_fn(|| all.next_if_eq(&link)).count() as u64;
        if links.len() < MOST_LINKS || links.contains_key(&link) {
            *links.entry(link).or_default() += 1 + alike;
        }
    }
    links
}
