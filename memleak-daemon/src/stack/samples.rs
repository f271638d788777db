//! Numbers the stacks at which the clock found a process's threads.

use std::sync::Arc;

use memleak_common::{Allocation, Rule, WalkEnd};

use super::{
    resolver::Resolver,
    sites::{Sites, Stack},
    unwind::{StackCopies, resume},
};
use crate::{
    model::{Kind, SiteIndex},
    runtime::resident_word,
};

/// They have a table of their own, so that they can't crowd out the sites that allocate.
#[derive(Default)]
pub struct Samples {
    /// Apart too: those of a sample that was dropped must never finish an allocation's walk.
    pub copies: StackCopies,
    stacks: Sites,
    /// That of the addresses that it remembers.
    code_epoch: u64,
}

impl Samples {
    pub fn stacks(&self) -> &[Arc<Stack>] {
        self.stacks.stacks()
    }

    pub fn overflowed(&self) -> bool {
        self.stacks.overflowed()
    }

    /// `learnt` hears of each rule used.
    pub fn number(
        &mut self,
        Resolver { space, depth, .. }: &mut Resolver,
        head: &Allocation,
        (frames, interpreted): (&[u64], &[u64]),
        learnt: impl Fn(u64, Rule),
    ) -> SiteIndex {
        if std::mem::replace(&mut self.code_epoch, head.code_epoch) != head.code_epoch {
            self.stacks.forget_addresses();
        }
        let (mut end, mut walk) = (WalkEnd::from_number(head.event.walk_end), frames.to_vec());
        if end == Some(WalkEnd::Miss) {
            let (copy, process) = (self.copies.take(head.event.tid), space.process().clone());
            let read = (|at| copy.read(at), |at| resident_word(process.memory(), at));
            let rule_for = |pc| {
                space.rule_through(pc, frames.first() == Some(&pc)).inspect(|&it| learnt(pc, it))
            };
            end = Some(resume(&mut walk, head.registers, *depth, rule_for, read));
        }
        let is_complete = end == Some(WalkEnd::Complete);
        let walk = space.weave((&walk, is_complete), interpreted, learnt).unwrap_or(walk);
        let kind = (Kind::default(), is_complete && walk.len() <= *depth);
        self.stacks.intern(kind, &walk[..walk.len().min(*depth)], None, |pc| space.locate(pc))
    }
}
