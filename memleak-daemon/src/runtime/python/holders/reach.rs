//! Gives each block the shortest path from the first kind of root that has one.

use std::collections::VecDeque;

use memleak_common::MAX_THREADS;

use super::{
    graph::{Content, Graph, NodeId},
    paths::{PathId, Paths, Step, Way},
    references::{untagged, variables},
};
use crate::{
    heap::words::next_word,
    runtime::{
        memory::{Memory, Paged},
        python::{
            build::Interpreter,
            classes::Kind,
            layout::{CLASS, NEXT_THREAD},
        },
    },
};

const MODULE_DICT: u64 = 16;
/// The most frames read of all threads, and the most bytes of all files' variables.
const MOST_FRAMES: usize = 1 << 14;
const MOST_DATA: u64 = 64 << 20;
/// An object with a count this high is never freed, by design.
const IMMORTAL: u32 = 1 << 30;

struct Search<'a, 'b, 'c> {
    graph: &'a mut Graph,
    memory: &'a mut Paged<'b, 'c>,
    interpreter: &'a Interpreter,
    paths: Paths,
    /// By node. One that no object leads to has been seen, and has no path.
    seen: Vec<bool>,
    found: Vec<Option<PathId>>,
    /// Each with whether it is a dict of attributes.
    queue: VecDeque<(NodeId, PathId, bool)>,
    /// Blocks that are no objects wait for all those, since their unused parts have old pointers.
    doubtful: VecDeque<(NodeId, PathId, bool)>,
}

pub fn follow(
    graph: &mut Graph,
    memory: &mut Paged,
    interpreter: &Interpreter,
) -> (Paths, Vec<Option<PathId>>) {
    let (seen, found) = (vec![false; graph.nodes.len()], vec![None; graph.nodes.len()]);
    let (paths, queue, doubtful) = Default::default();
    let mut search = Search { graph, memory, interpreter, paths, seen, found, queue, doubtful };
    search.modules();
    search.spread_from(|it| it.queue.pop_front());
    for roots in [Search::frames, Search::files] {
        roots(&mut search);
        search.spread();
    }
    search.unreached();
    (search.paths, search.found)
}

impl Search<'_, '_, '_> {
    fn visit(&mut self, node: NodeId, path: PathId, step: Step, from: Option<NodeId>) {
        if !std::mem::replace(&mut self.seen[node as usize], true) {
            let is_pythons = self.graph.object(node).is_some()
                || from.is_some_and(|from| self.found[from as usize].is_some());
            self.found[node as usize] = is_pythons.then_some(path);
            let is_doubtful = self.graph.nodes[node as usize].content == Content::Unread;
            let queue = if is_doubtful { &mut self.doubtful } else { &mut self.queue };
            queue.push_back((node, path, step == Step::NAMESPACE));
        }
    }

    fn spread(&mut self) {
        self.spread_from(|it| it.queue.pop_front().or_else(|| it.doubtful.pop_front()));
    }

    fn spread_from(&mut self, next: fn(&mut Self) -> Option<(NodeId, PathId, bool)>) {
        while let Some((node, path, is_namespace)) = next(self) {
            for place in self.graph.edges(self.memory.pages, node) {
                let (to, step) = self.graph.edge(place);
                if !self.seen[to as usize] {
                    let path = self.paths.extend(path, step, is_namespace);
                    self.visit(to, path, step, Some(node));
                }
            }
        }
    }

    fn objects(&self, wanted: impl Fn(Kind, bool) -> bool) -> Vec<(NodeId, u64)> {
        let unseen = (0..).zip(&self.graph.nodes).filter(|&(node, it)| {
            !self.seen[node as usize]
                && matches!(it.content, Content::Object { kind, is_collected, .. } if wanted(kind, is_collected))
        });
        unseen.filter_map(|(node, _)| Some((node, self.graph.object(node)?))).collect()
    }

    fn modules(&mut self) {
        let (layout, mut modules) = (self.interpreter.layout, Vec::new());
        for (node, module) in self.objects(|kind, _| kind == Kind::Module) {
            let dict = self.memory.field(module, MODULE_DICT);
            let name = layout.look_up(self.memory, dict, "__name__");
            let is_main = |name| layout.name(self.memory, name).is_some_and(|it| it == "__main__");
            modules.extend(name.map(|name| (name, node)).zip(name.map(is_main)));
        }
        // What the script has imported is better known by the module that it came from.
        modules.sort_by_key(|&(_, is_main)| is_main);
        for ((name, node), _) in modules {
            let path = self.paths.root(Way::Module, name);
            self.visit(node, path, Step::SAME, None);
        }
    }

    fn state(&mut self) -> u64 {
        self.memory.field(self.interpreter.state(), 0)
    }

    fn frames(&mut self) {
        let (layout, state, mut frames) = (self.interpreter.layout, self.state(), Vec::new());
        let mut thread = self.memory.field(state, layout.first_thread);
        for _ in (0..MAX_THREADS).take_while(|_| state != 0) {
            let mut frame = self.memory.field(thread, layout.thread.frame);
            frame = layout.thread.through.map_or(frame, |offset| self.memory.field(frame, offset));
            while frame != 0 && frames.len() < MOST_FRAMES {
                frames.push(frame);
                frame = self.memory.field(frame, layout.frame.caller);
            }
            thread = self.memory.field(thread, NEXT_THREAD);
        }
        // An argument is better known by the outermost function that has it, which stays.
        for frame in frames.into_iter().rev() {
            let code = untagged(self.memory.field(frame, layout.frame.code));
            let function = self.memory.field(code, layout.code.file + 8);
            for (address, name) in variables(&layout, self.memory, frame) {
                if let Some(node) = self.graph.find(untagged(self.memory.field(address, 0))) {
                    let (root, step) =
                        (self.paths.root(Way::Running, function), Step::new(Way::Local, name));
                    let path = self.paths.extend(root, step, false);
                    self.visit(node, path, step, None);
                }
            }
        }
    }

    fn files(&mut self) {
        let (mut images, mut left) = (Vec::from_iter(self.memory.images), MOST_DATA);
        // The interpreter's own caches point to much that is better known by another path.
        images.sort_by_key(|image| image.span.contains(&self.interpreter.state()));
        for image in images {
            let path = self.paths.root(Way::File, image.span.start);
            for mut data in image.data.clone() {
                data.start = data.start.next_multiple_of(8);
                while let Some(mut run) =
                    self.memory.pages.first_resident(data.clone()).filter(|_| left > 0)
                {
                    (data.start, left) = (run.end, left.saturating_sub(run.end - run.start));
                    while let Some((_, word)) = next_word(self.memory.pages, &mut run, 8, u64::MAX)
                    {
                        self.graph
                            .find(word)
                            .inspect(|&node| self.visit(node, path, Step::SAME, None));
                    }
                }
            }
        }
    }

    /// Sorts what no root reaches as the collector would. An object whose count is more than the
    /// references to it was never given up. The rest are cycles, and what those hold.
    fn unreached(&mut self) {
        let left = self.objects(|_, _| true);
        let (mut incoming, mut counted) = (vec![0u32; self.seen.len()], self.seen.clone());
        left.iter().for_each(|&(node, _)| counted[node as usize] = true);
        let mut sources =
            Vec::from_iter(left.iter().map(|it| (it.0, self.is_collected(it.0) == Some(true))));
        while let Some((node, is_seen)) = sources.pop() {
            for place in self.graph.edges(self.memory.pages, node) {
                let (to, _) = self.graph.edge(place);
                // The collector can't break a cycle that runs through an object which it can't see into.
                let is_hidden = self.is_collected(to) == Some(true) && !is_seen;
                incoming[to as usize] = incoming[to as usize].saturating_add((!is_hidden).into());
                let is_seen = self.is_collected(to).unwrap_or(is_seen);
                sources.extend(
                    (!std::mem::replace(&mut counted[to as usize], true)).then_some((to, is_seen)),
                );
            }
        }
        if self.graph.is_partial() {
            return;
        }
        let own = self.paths.root(Way::File, self.interpreter.state());
        for &(node, object) in &left {
            match self.graph.nodes[node as usize].references {
                IMMORTAL.. => self.visit(node, own, Step::SAME, None),
                count if count > incoming[node as usize] => self.leak(node, object),
                _ => {}
            }
        }
        self.spread();
        let state = self.state();
        let collects = self.memory.field(state, self.interpreter.layout.collects) as u32 != 0;
        let cycles = self.paths.root(if collects { Way::Garbage } else { Way::Uncollected }, 0);
        for (node, _) in self.objects(|_, is_collected| is_collected) {
            self.visit(node, cycles, Step::SAME, None);
        }
        self.spread();
        // The collector can't see into these.
        for (node, object) in self.objects(|_, _| true) {
            self.leak(node, object);
        }
        self.spread();
    }

    /// `None` if it is no object.
    fn is_collected(&self, node: NodeId) -> Option<bool> {
        let Content::Object { is_collected, .. } = self.graph.nodes[node as usize].content else {
            return None;
        };
        Some(is_collected)
    }

    fn leak(&mut self, node: NodeId, object: u64) {
        let path = self.paths.root(Way::Leak, self.memory.field(object, CLASS));
        self.visit(node, path, Step::SAME, None);
    }
}
