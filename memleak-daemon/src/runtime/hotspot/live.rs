//! Counts the objects that a collection would keep, by following references from the roots.
//!
//! The program runs on, and its collector moves the young objects. Each time, what was found of
//! those is dropped, and found again from the slots that pointed to them.

use super::{
    classes::Classes,
    generations::{self, Generations},
    objects::Objects,
    roots,
    vm::Vm,
};
use crate::{
    heap::runtime::{Asked, Live},
    model::Language,
    runtime::{
        holders::Baseline,
        marks::{CROWDED, Marks},
        memory::{Memory, Paged},
        paths::{GARBAGE, ITEM, NO_PATH, PathId, STACKS},
        sums::Sums,
    },
    spans,
    target::Family,
};

/// A collection is looked for after so many objects.
const LOOK_EVERY: u32 = 512;
/// After so many new starts on the young objects, the count goes on regardless, as an estimate.
const MOST_STARTS: u32 = 24;
/// The most references that are read, for each word of the heap.
const EFFORT: u64 = 4;
const STRANGE: &str = "it has not started yet, or its heap is not laid out as memleak expects";

/// Its error is a clause.
pub fn count(
    memory: &mut Paged,
    vm: &Vm,
    classes: &mut Classes,
    baseline: &mut Baseline,
    asked: Asked,
) -> Result<Live, String> {
    generations::check(memory, vm)?;
    let objects = Objects::of(memory, vm).ok_or(STRANGE)?;
    let mut search = |is_last| Search::new(memory, vm, &objects, classes, asked)?.run(is_last);
    let (sums, is_exact) = match search(false)? {
        Some(found) => found,
        None => search(true)?.unwrap_or_default(),
    };
    let mut live = sums.live((Family::Hotspot, Language::Java), &classes.paths, baseline, asked);
    live.types.iter_mut().for_each(|count| count.is_estimated = !is_exact);
    if live.types.is_empty() { Err(STRANGE.to_owned()) } else { Ok(live) }
}

/// A place that may hold a reference, of so many bytes.
#[derive(Clone, Copy)]
struct Slot {
    address: u64,
    width: u8,
    path: PathId,
}

struct Search<'a, 'b, 'c> {
    memory: &'a mut Paged<'b, 'c>,
    vm: &'a Vm,
    objects: &'a Objects,
    classes: &'a mut Classes,
    generations: Generations,
    /// The address of the class `Class`, and where its objects have their class and their size.
    mirrors: (u64, u64, u64),
    old: (Marks, Sums),
    young: (Marks, Sums),
    /// The slots that stay where they are, and have pointed to young objects.
    remembered: Vec<Slot>,
    asked: Asked<'a>,
    effort: u64,
    starts: u32,
    /// Whether young objects, and old ones, have moved since they were found.
    young_moved: bool,
    old_moved: bool,
}

impl<'a, 'b, 'c> Search<'a, 'b, 'c> {
    fn new(
        memory: &'a mut Paged<'b, 'c>,
        vm: &'a Vm,
        objects: &'a Objects,
        classes: &'a mut Classes,
        asked: Asked<'a>,
    ) -> Result<Self, String> {
        let offsets = ["_klass_offset", "_oop_size_offset"]
            .map(|it| vm.int(memory, 0, &format!("java_lang_Class::{it}")));
        let (Some((class, _)), [Some(own), Some(size)]) =
            (classes.named("java.lang.Class"), offsets)
        else {
            return Err(STRANGE.to_owned());
        };
        Ok(Self {
            generations: Generations::read(memory, vm, objects).ok_or(STRANGE)?,
            mirrors: (class, own, size),
            old: (Marks::new(asked.room / 2), Sums::default()),
            young: (Marks::new(asked.room / 4), Sums::default()),
            remembered: Vec::new(),
            effort: EFFORT * (objects.heap.end - objects.heap.start) / 8,
            starts: 0,
            young_moved: false,
            old_moved: false,
            memory,
            vm,
            objects,
            classes,
            asked,
        })
    }

    /// With whether it is exact. `None` if old objects have moved, unless this try `is_last`.
    fn run(mut self, is_last: bool) -> Result<Option<(Sums, bool)>, String> {
        let threads = roots::threads(self.memory, self.vm);
        let [own, mut others] = roots::handles(self.memory, self.vm, self.classes);
        others.extend(threads.iter().map(|thread| thread.object));
        // An object is best known by a static field of the user's, and least by a stack.
        for handles in [own, others] {
            handles
                .into_iter()
                .for_each(|address| self.follow(Slot { address, width: 8, path: NO_PATH }, true));
            self.spread(is_last);
        }
        threads.iter().for_each(|thread| self.follow_stack(thread));
        self.spread(is_last);
        if self.old.0.is_crowded || self.young.0.is_crowded {
            return Err(CROWDED.to_owned());
        }
        self.old.1.absorb(self.young.1);
        let is_exact = !self.old_moved && !self.young_moved && self.effort > 0;
        Ok((is_last || !self.old_moved).then_some((self.old.1, is_exact)))
    }

    /// Any word of a stack may be a reference. One that is not leads to no known class.
    fn follow_stack(&mut self, thread: &roots::Thread) {
        let mut rest = thread.pointer.unwrap_or(thread.stack.start) & !7..thread.stack.end;
        while let Some(run) = self.memory.pages.first_resident(rest.clone()) {
            rest.start = run.end;
            for width in [8, self.objects.width()] {
                for address in run.clone().step_by(width as usize) {
                    self.follow(Slot { address, width: width as u8, path: STACKS }, true);
                }
            }
        }
    }

    /// The slot `stays` unless it is in a young object.
    #[inline]
    fn follow(&mut self, slot: Slot, stays: bool) {
        let Some(object) = self.objects.reference(self.memory, slot.address, slot.width.into())
        else {
            return;
        };
        if self.is_old(object) {
            return self.old.0.reach(object, slot.path);
        }
        self.young.0.reach(object, slot.path);
        if stays {
            match (self.remembered.len() * size_of::<Slot>()) as u64 > self.asked.room / 8 {
                true => self.young.0.is_crowded = true,
                false => self.remembered.push(slot),
            }
        }
    }

    #[inline]
    fn is_old(&self, object: u64) -> bool {
        spans::find(&self.generations.old, object, |span| span).is_some()
    }

    /// The old objects come first, since the work on those is never lost.
    fn spread(&mut self, is_last: bool) {
        while is_last || !self.old_moved {
            let mut visited = 0;
            while visited < LOOK_EVERY {
                let waits = self.young_moved && self.starts < MOST_STARTS;
                let old = self.old.0.take().map(|it| (it, true));
                let young = || (!waits).then(|| self.young.0.take())?.map(|it| (it, false));
                let Some(((object, path), is_old)) = old.or_else(young) else { break };
                self.visit(object, path, is_old);
                visited += 1;
            }
            self.look_for_collection();
            if visited == LOOK_EVERY {
                continue;
            } else if !self.young_moved || self.starts == MOST_STARTS {
                return;
            }
            (self.young, self.young_moved) =
                ((Marks::new(self.asked.room / 4), Sums::default()), false);
            self.starts += 1;
            std::mem::take(&mut self.remembered)
                .into_iter()
                .for_each(|slot| self.follow(slot, true));
        }
    }

    fn look_for_collection(&mut self) {
        if self.generations.is_stale(self.memory) {
            self.memory.pages.remap_sparingly();
            let now = Generations::read(self.memory, self.vm, self.objects).unwrap_or_default();
            self.old_moved |= now.has_moved_since(&self.generations);
            (self.generations, self.young_moved) = (now, true);
        }
    }

    fn visit(&mut self, object: u64, path: PathId, is_old: bool) -> Option<()> {
        let address = self.objects.class(self.memory, object)?;
        let class = self.classes.all.get(&address)?;
        let (name, layout, references) = (class.name, class.layout, class.references.len());
        let (width, soft) = (self.objects.width() as u8, class.soft);
        let (owns, frees) = (class.may_own, class.frees);
        let mut size = u64::from(layout as u32 & !7);
        if layout < 0 {
            let (header, shift) = (u64::from(layout as u32 >> 16 & 0xff), layout & 3);
            let length = self.objects.length(self.memory, object)?;
            size = Some(header + (length << shift))
                .filter(|size| object + size <= self.objects.heap.end)?;
            // The two top bits tell an array of references from one of numbers.
            if layout >> 30 == -2 {
                let (path, length) =
                    (self.classes.paths.extend(path, ITEM), length.min(self.effort));
                self.effort -= length;
                for address in (object + header..).step_by(width.into()).take(length as usize) {
                    self.follow(Slot { address, width, path }, is_old);
                }
            }
        } else if address == self.mirrors.0 {
            size = 8 * self.memory.int(object, self.mirrors.2)?;
            let own = self.memory.field(object, self.mirrors.1);
            let statics =
                self.classes.all.get(&own).map(|it| it.statics.clone()).unwrap_or_default();
            for (offset, path) in statics {
                self.follow(Slot { address: object + u64::from(offset), width, path }, is_old);
            }
        }
        // What a class keeps for itself is no one's.
        let path = if address == self.mirrors.0 { NO_PATH } else { path };
        for nth in 0..references {
            let (offset, step) = self.classes.all[&address].references[nth];
            let path = step.map_or(path, |step| self.classes.paths.extend(path, step));
            self.follow(Slot { address: object + u64::from(offset), width, path }, is_old);
        }
        if let Some((offset, path)) = soft {
            self.follow(Slot { address: object + offset, width, path }, is_old);
        }
        let (_, sums) = if is_old { &mut self.old } else { &mut self.young };
        for offset in (8..size).step_by(8).take_while(|_| owns) {
            sums.own(
                self.asked,
                self.memory.field(object, offset),
                if frees { GARBAGE } else { path },
            );
        }
        sums.add(name, path, size.next_multiple_of(self.objects.alignment));
        Some(())
    }
}
