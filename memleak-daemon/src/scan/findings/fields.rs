//! Spells the way from a root to a block: by its fields as far as those are known, and from there by the
//! offsets of its pointers, as in `server+16 -> Table[]`.

use crate::{
    model::scan::RootKind,
    scan::{
        classes::Classes,
        graph::{Content, edges::Node},
        names::Route,
        survey::Survey,
    },
    units,
};

/// A way that is longer than this, such as to the end of a list, is not followed.
const MOST_POINTERS: usize = 4096;
const MOST_STEPS: usize = 12;
/// A pointer further into a class's object, or into a larger nameless block, is in an array.
const LAST_FIELD: u64 = 1024;

/// It stops where the bounds of blocks are guessed. `None` unless `root` is the program's own.
pub fn route(survey: &Survey, root: Node, node: Node) -> Option<Route> {
    let Survey { graph, reach, names, .. } = survey;
    let unnamed = [RootKind::Untraced, RootKind::Mapping, RootKind::Unknown];
    let name = &graph.root(root).filter(|root| !unnamed.contains(&root.kind))?.name;
    let named = |node| names.route(node).filter(|route| route.root == root);
    let above =
        |&node: &Node| reach.parent(node).filter(|&parent| parent != root && named(node).is_none());
    let mut way: Vec<_> = std::iter::successors(Some(node), above).take(MOST_POINTERS).collect();
    way.reverse();
    let start = named(way[0]).or_else(|| {
        reach.parent(way[0]).filter(|&parent| parent == root)?;
        let path = match graph.root_offset(root, way[0]) {
            None | Some(0) => name.clone(),
            Some(offset) => format!("{name}+{offset}"),
        };
        Some(Route { root, root_name: None, path, by_field: false })
    })?;
    let mut steps = vec![start.path.clone()];
    let mut classes = Classes::new(survey);
    for pair in way.windows(2) {
        if steps.len() == MOST_STEPS || graph.nodes.content(pair[0]) == Some(Content::Fragment) {
            steps.push("...".to_owned());
            break;
        }
        let step = step(survey, &mut classes, pair[0], pair[1]);
        steps.extend(Some(step).filter(|step| Some(step) != steps.last()));
    }
    Some(Route { path: steps.join(" -> "), ..start })
}

fn step(Survey { graph, .. }: &Survey, classes: &mut Classes, from: Node, to: Node) -> String {
    let (span, target) = (graph.nodes.span(from), graph.nodes.span(to));
    let size = graph.block(from).map_or(span.end - span.start, |block| block.size);
    let class = classes.of(from);
    let fields = span.start..span.end.min(span.start + LAST_FIELD);
    let field = graph.snapshot.pointers.within(fields).find(|(_, value)| target.contains(value));
    let field = field.filter(|_| class.is_some() || size <= LAST_FIELD);
    let name =
        class.map_or_else(|| format!("({})", units::bytes(size as f64)), |it| it.to_string());
    field.map_or(format!("{name}[]"), |(at, _)| format!("{name}+{}", at - span.start))
}
