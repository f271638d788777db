//! A process's probes, by module and group.

use std::sync::Arc;

use anyhow::{Context, Result};
use memleak_common::Group;

use super::{Session, lock};
use crate::{
    probe::{LinkKind, Links, OWN_SLOT, Scope},
    target::{Family, Hazard, Module, Survey, survey_after},
};

/// The most modules probed in one process.
const MAX_PROBED_MODULES: usize = 16;

#[derive(Default)]
pub(super) struct Probes {
    modules: Vec<Arc<Module>>,
    latest_survey: Arc<Survey>,
    /// By [`Group`]; `None` while it is out.
    links: [Option<Links>; 2],
    /// The thread by which the kernel finds the process's memory.
    anchor: u32,
}

impl Session {
    fn link(
        &self,
        links: &mut Links,
        scope: Scope,
        modules: &[Arc<Module>],
        group: Group,
    ) -> Result<()> {
        for module in modules {
            let probes: Vec<_> =
                module.plan.probes.iter().filter(|probe| probe.op.group() == group).collect();
            let added = links.add(&self.core.kernel, scope, &module.elf.handle(), &probes);
            added.with_context(|| {
                format!("the kernel refused a probe in {}", module.path.display())
            })?;
        }
        Ok(())
    }

    fn scope(&self, thread: u32) -> Scope {
        Scope { slot: self.slot(), pid: self.pid(), thread }
    }

    /// Adds the modules that a survey found, to the groups that are in.
    pub(super) fn adopt(&self, survey: &Survey) -> Result<()> {
        survey.warnings.iter().for_each(|warning| self.warn(warning.clone()));
        if let Some(&family) = survey.allocators.first() {
            self.books().set_family(family);
        }
        let probes = &mut *lock(&self.probes);
        let is_new =
            |module: &&Arc<Module>| !probes.modules.iter().any(|known| Arc::ptr_eq(known, module));
        let found =
            survey.modules.iter().filter(|module| !module.plan.probes.is_empty()).filter(is_new);
        let mut found: Vec<_> = found.cloned().collect();
        // The C library comes before any module that merely defines `malloc`.
        found.sort_by_key(|module| module.plan.families == [Family::Custom]);
        for module in found.split_off(found.len().min(MAX_PROBED_MODULES - probes.modules.len())) {
            self.warn(format!(
                "too many modules have allocators, so {} is not traced",
                module.name
            ));
        }
        for (&group, links) in Group::ALL.iter().zip(&mut probes.links) {
            if let Some(links) = links {
                self.link(links, self.scope(probes.anchor), &found, group)?;
            }
        }
        probes.modules.extend(found);
        let allocators = &mut self.state().allocators;
        allocators.extend(&survey.allocators);
        allocators.sort();
        allocators.dedup();
        Ok(())
    }

    /// Probes the allocators that have been loaded since the last look.
    pub(super) fn look_for_allocators(&self) -> Arc<Survey> {
        let earlier = lock(&self.probes).latest_survey.clone();
        let survey = Arc::new(survey_after(&self.process, &earlier));
        lock(&self.probes).latest_survey = survey.clone();
        if let Some(hazard @ Hazard::ShadowStack) = survey.hazards.first() {
            self.give_up(hazard);
        } else if let Some(hazard) = survey.hazards.first() {
            self.warn(format!("newly loaded code is not traced: {hazard}"));
        } else if let Err(error) = self.adopt(&survey) {
            self.warn(format!("newly loaded code is not traced: {error:#}"));
        }
        survey
    }

    /// Puts a group in. Returns the links that it had, so that it can be renewed with no gap.
    pub(super) fn open(&self, group: Group) -> Result<Option<Links>> {
        let probes = &mut *lock(&self.probes);
        let thread = self.process.live_thread().context("the process has exited")?;
        let mut links = Links::default();
        self.link(&mut links, self.scope(thread), &probes.modules, group)?;
        // The other group still depends on the old thread, until it is renewed as well.
        if probes.links[1 - group as usize].is_none() {
            probes.anchor = thread;
        }
        Ok(probes.links[group as usize].replace(links))
    }

    /// The probes come out when the links are dropped.
    pub(super) fn take_links(&self, group: Group) -> Option<Links> {
        let links = lock(&self.probes).links[group as usize].take();
        links.map(|links| links.ordered_by_hits(self.target()))
    }

    pub(super) fn has_slow_links(&self) -> bool {
        self.core.kernel.link_kind() == LinkKind::Perf || lock(&self.probes).anchor != self.pid()
    }

    /// Whether the thread that the links name has exited, while others run on.
    pub(super) fn anchor_is_lost(&self) -> bool {
        let anchor = lock(&self.probes).anchor;
        !self.process.thread_runs(anchor) && self.process.live_thread().is_some()
    }

    pub(super) fn move_anchor(&self) -> Result<()> {
        for &group in Group::ALL {
            if lock(&self.probes).links[group as usize].is_some() {
                self.open(group)?;
            }
        }
        lock(&self.probes).anchor = self.process.live_thread().unwrap_or(self.pid());
        Ok(())
    }

    /// A forked child inherits the breakpoints, and a multi link leaves it to trap on them. The
    /// kernel clears them whenever a link on the same code closes, so one is made for that.
    pub(super) fn clear_children(&self) {
        if self.has_slow_links() {
            return;
        }
        let (modules, mut links) = (lock(&self.probes).modules.clone(), Links::default());
        for &group in Group::ALL {
            // No such slot exists, so the program returns at once.
            let _ = self.link(
                &mut links,
                Scope { slot: OWN_SLOT + 1, ..self.scope(self.pid()) },
                &modules,
                group,
            );
        }
    }
}
