//! The ways from roots by fields, as a tree. A way that comes back to a type is cut back to its first
//! visit, so a list or a tree of any size is one step.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{dwarf::Slot, scan::graph::edges::Node};

pub const NO_ROUTE: u32 = u32::MAX;
const MOST_ROUTES: usize = 1 << 18;
const MOST_STEPS: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    pub root: Node,
    /// For a root on a stack: its name, with the function and the variable.
    pub root_name: Option<String>,
    pub path: String,
    /// Whether the path begins with a variable whose type is known.
    pub by_field: bool,
}

struct Step {
    /// The place of the step before, or else of its start.
    before: Result<u32, usize>,
    text: Arc<str>,
    /// That of the type that it leads to.
    key: u64,
}

#[derive(Default)]
pub struct Routes {
    starts: Vec<Route>,
    steps: Vec<Step>,
    known: FxHashMap<(u32, Arc<str>, u64), u32>,
}

impl Routes {
    pub fn begin(&mut self, start: Route) -> u32 {
        self.starts.push(start);
        self.add(Err(self.starts.len() - 1), "".into(), 0)
    }

    fn add(&mut self, before: Result<u32, usize>, text: Arc<str>, key: u64) -> u32 {
        self.steps.push(Step { before, text, key });
        self.steps.len() as u32 - 1
    }

    /// From its last step back.
    fn chain(&self, route: u32) -> impl Iterator<Item = (u32, &Step)> {
        let step = |place: u32| Some((place, self.steps.get(place as usize)?));
        std::iter::successors(step(route), move |(_, it)| step(it.before.ok()?))
    }

    /// Goes on by `text` to a type with `key`, which is zero for one that can't recur.
    pub fn extend(&mut self, route: u32, text: &Arc<str>, key: u64) -> Option<u32> {
        let question = (route, text.clone(), key);
        if let Some(&known) = self.known.get(&question) {
            return Some(known);
        }
        if self.known.len() >= MOST_ROUTES || self.chain(route).count() > MOST_STEPS {
            return None;
        }
        let earlier = self.chain(route).find(|it| key != 0 && it.1.key == key);
        let next = match earlier.map(|(place, step)| (place, step.text.ends_with(Slot::ANY))) {
            Some((place, true)) => place,
            Some((place, false)) if (place, &**text) != (route, Slot::ANY) => {
                self.extend(place, &Slot::ANY.into(), key)?
            }
            _ => self.add(Ok(route), text.clone(), key),
        };
        self.known.insert(question, next);
        Some(next)
    }

    pub fn spell(&self, route: u32) -> Option<Route> {
        let steps = Vec::from_iter(self.chain(route).map(|it| it.1));
        let mut route = self.starts[steps.last()?.before.err()?].clone();
        steps.iter().rev().for_each(|step| Slot::append(&mut route.path, &step.text));
        Some(route)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_or_a_tree_is_one_step() {
        let mut routes = Routes::default();
        let start =
            routes.begin(Route { root: 0, root_name: None, path: "shop".into(), by_field: true });
        let mut go = |from, steps: &[(&str, u64)]| {
            steps
                .iter()
                .fold(from, |at, &(text, key)| routes.extend(at, &text.into(), key).unwrap())
        };
        let first = go(start, &[(".orders", 1)]);
        let (next, far) =
            (go(first, &[(".left", 1)]), go(first, &[(".right", 1), (".left", 1), (".right", 1)]));
        let (body, back) = (go(far, &[(".body", 0)]), go(far, &[(".owner", 2), (".latest", 1)]));
        assert_eq!([far, back], [next; 2]);
        let path = |route| routes.spell(route).unwrap().path;
        assert_eq!(
            [first, far, body].map(path),
            ["shop.orders", "shop.orders[...]", "shop.orders[...].body"]
        );
    }
}
