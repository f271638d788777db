//! Tells the pilot which classes' births to probe.

use std::sync::Arc;

use memleak_common::MAX_CLASSES;

use super::{
    handle::Session,
    orders::{Brood, Nursery, private_bytes},
};
use crate::{
    aim::OF_ROOM,
    books::Entry,
    heap::Census,
    model::{Aim, Nanos, Verdict, heap::Heap},
    patience::errand,
    verdict::structures,
};

#[derive(Default)]
pub(super) struct Breeder {
    /// It is looked for once.
    nursery: Option<Option<Arc<Nursery>>>,
    /// Each class that has grown, and when that was last so.
    classes: Vec<(u64, Nanos)>,
}

impl Breeder {
    /// Takes from `heap` the types that births will account for. A class stays for as long as it
    /// `lingers`. Returns whether there is any.
    pub fn aim(
        &mut self,
        session: &Session,
        census: &Census,
        heap: Option<&mut Heap>,
        lingers: Nanos,
    ) -> bool {
        let now = session.status.now();
        let found = heap.as_deref().map(structures).unwrap_or_default();
        let nursery =
            (!found.is_empty() || !self.classes.is_empty()).then(|| self.nursery(session));
        let Some(nursery) = nursery.flatten() else {
            session.status.lock().brood = None;
            return false;
        };
        let class = |id| census.types.iter().find(|count| count.id == id)?.class;
        let mut classes = Vec::new();
        let growing = found.iter().filter_map(|it| class(it.head)).map(|class| (class, now));
        // One that has turned out to be a part needs no probe.
        let is_part = |at| found.iter().flat_map(|it| &it.parts).any(|it| class(it.0) == Some(at));
        let recent =
            self.classes.iter().copied().filter(|it| now - it.1 < lingers && !is_part(it.0));
        for (class, at) in growing.chain(recent) {
            if classes.len() < MAX_CLASSES && classes.iter().all(|&(other, _)| other != class) {
                classes.push((class, at));
            }
        }
        classes.sort_unstable();
        self.classes = classes;
        if let Some(heap) = heap {
            heap.types.retain(|kind| !found.iter().any(|it| it.has(kind.number())));
            if heap.overall_part_of.is_some() {
                heap.overall_verdict = Verdict::Stable;
            }
        }
        let classes = Vec::from_iter(self.classes.iter().map(|it| it.0));
        let (is_hunting, places) = (!classes.is_empty(), nursery.probes.len() as u64);
        if is_hunting && !session.desk().books().marks().is_hunting() {
            session.enter(&Entry::Hunting { at: now, alone: false });
        }
        let state = &mut *session.status.lock();
        state.brood = is_hunting.then(|| Arc::new(Brood { nursery, classes }));
        let aim = state.aim.get_or_insert_with(|| Aim::since(now));
        aim.birthplaces = places;
        is_hunting
    }

    fn nursery(&mut self, session: &Session) -> Option<Arc<Nursery>> {
        let interpreter = session.desk().catalogue.interpreter.clone()?;
        let unnamed = |why: &str| {
            if !session.process.image_is_gone() {
                session.warn(format!("small Python objects get no line: {why}"));
            }
        };
        if session.probes.has_slow_links() {
            unnamed("that needs Linux 6.6, and a process whose main thread runs");
            return None;
        }
        let process = session.process.clone();
        let nursery = self.nursery.get_or_insert_with(|| {
            let find = move || {
                let (mut probes, debugged) = (interpreter.births(), process.is_debugged());
                let (elf, bias) = (&interpreter.module.elf, interpreter.bias);
                probes
                    .retain(|it| process.runs_code_of(elf, bias, it.address..it.address, debugged));
                Arc::new(Nursery { interpreter, probes })
            };
            let found = errand(find).ok().filter(|it| !it.probes.is_empty());
            found.or_else(|| {
                unnamed("memleak did not find where this build makes its objects");
                None
            })
        });
        let nursery = nursery.clone()?;
        if session.room().is_some_and(|room| private_bytes(&nursery.points()) > room / OF_ROOM) {
            unnamed("the probes need more memory than its limit leaves");
            return None;
        }
        Some(nursery)
    }
}
