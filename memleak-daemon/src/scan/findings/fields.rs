//! Spells the way from a root to a block by the offsets of its pointers: `server+16 -> Table[]`.

use crate::{
    model::scan::RootKind,
    scan::{
        classes::Classes,
        graph::{Content, edges::Node},
        survey::Survey,
    },
    units,
};

/// A way that is longer than this, such as to the end of a list, is not followed.
const MOST_POINTERS: usize = 4096;
const MOST_STEPS: usize = 12;
/// A pointer further into a class's object, or into a larger nameless block, is in an array.
const LAST_FIELD: u64 = 1024;

/// It stops where the bounds of blocks are guessed. `None` unless the root is the program's own.
pub fn path(survey: &Survey, node: Node) -> Option<String> {
    let Survey { graph, reach, .. } = survey;
    let above = |&node: &Node| reach.parent(node).filter(|&parent| parent != node);
    let mut way: Vec<_> = std::iter::successors(Some(node), above).take(MOST_POINTERS).collect();
    way.reverse();
    let unnamed = [RootKind::Untraced, RootKind::Mapping, RootKind::Unknown];
    let root = graph.root(way[0]).filter(|root| !unnamed.contains(&root.kind))?;
    let mut steps = vec![match graph.root_offset(way[0], *way.get(1)?) {
        None | Some(0) => root.name.clone(),
        Some(offset) => format!("{}+{offset}", root.name),
    }];
    let mut classes = Classes::new(survey);
    for pair in way[1..].windows(2) {
        if steps.len() == MOST_STEPS || graph.nodes.content(pair[0]) == Some(Content::Fragment) {
            steps.push("...".to_owned());
            break;
        }
        let step = step(survey, &mut classes, pair[0], pair[1]);
        steps.extend(Some(step).filter(|step| Some(step) != steps.last()));
    }
    Some(steps.join(" -> "))
}

fn step(Survey { graph, .. }: &Survey, classes: &mut Classes, from: Node, to: Node) -> String {
    let (span, target) = (graph.nodes.span(from), graph.nodes.span(to));
    let size = graph.block(from).map_or(span.end - span.start, |block| block.size);
    let class = classes.at(span.start, size);
    let fields = span.start..span.end.min(span.start + LAST_FIELD);
    let field = graph.snapshot.pointers.within(fields).find(|(_, value)| target.contains(value));
    let field = field.filter(|_| class.is_some() || size <= LAST_FIELD);
    let name =
        class.map_or_else(|| format!("({})", units::bytes(size as f64)), |it| it.to_string());
    field.map_or(format!("{name}[]"), |(at, _)| format!("{name}+{}", at - span.start))
}
