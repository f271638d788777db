//! Notices the libraries that a traced process loads and unloads.

use std::{
    fmt::Display,
    mem::{replace, take},
    time::{Duration, Instant},
};

use crate::{
    pace::Pace,
    session::{
        handle::Session,
        inbox::{Code, Item},
        options::Origin,
        status::State,
    },
    target::{Hazard, Mapping},
};

/// The longest sleep while a child or a library may be allocating unseen.
pub(super) const HURRIED: Duration = Duration::from_millis(5);
/// How long loading usually takes, and how long a program is given to load an allocator.
const USUAL_LOAD: Duration = Duration::from_millis(300);
const LONGEST_LOAD: Duration = Duration::from_secs(3);

pub(super) struct Libraries<'a> {
    session: &'a Session,
    /// News comes as loading begins, so the look is repeated until it has likely ended.
    loading_since: Option<Instant>,
    /// When a followed program was caught, until it is known whether it has an allocator.
    blind_since: Option<Instant>,
    /// The probes on the loader have been out since `code` was read.
    unwatched: bool,
    code: Vec<Mapping>,
    looks: Pace,
}

impl<'a> Libraries<'a> {
    pub fn new(session: &'a Session) -> Self {
        let caught = (session.terms.origin == Origin::Followed).then(Instant::now);
        Self {
            session,
            loading_since: caught,
            blind_since: caught,
            unwatched: false,
            code: Vec::new(),
            looks: Pace::new(20, HURRIED),
        }
    }

    pub fn is_urgent(&self) -> bool {
        self.loading_since.is_some()
    }

    pub fn take_news(&mut self, state: &mut State) {
        if take(&mut state.code_changed) {
            self.loading_since = Some(Instant::now());
        }
        self.unwatched |= take(&mut state.code_unwatched);
    }

    pub fn attend(&mut self) {
        if self.is_urgent() && self.looks.run_if_due(|| look_for_allocators(self.session)).is_some()
        {
            self.loading_since.take_if(|since| since.elapsed() >= USUAL_LOAD);
        }
    }

    /// A followed program may be slow to load its allocator, or have none.
    pub fn warn_if_blind(&mut self) {
        let waited = self.blind_since.map(|since| since.elapsed());
        let Some(waited) = waited.filter(|&waited| waited > USUAL_LOAD) else { return };
        match look_for_allocators(self.session) {
            Some(_) if waited < LONGEST_LOAD => return,
            Some(why) => self.session.status.go_blind(why),
            None => {}
        }
        self.blind_since = None;
    }

    pub fn wants_maps(&self) -> bool {
        self.unwatched
    }

    /// Notices those that came or went unannounced.
    pub fn check(&mut self, mut maps: Vec<Mapping>) {
        maps.retain(|mapping| mapping.executable && mapping.is_file());
        if take(&mut self.unwatched) && replace(&mut self.code, maps) != self.code {
            self.session.inbox.post(Item::Code(Code::Replaced));
            look_for_allocators(self.session);
        }
    }
}

/// Probes the allocators that have been loaded since the last look. Returns why the heap can't be
/// seen, if it can't.
pub fn look_for_allocators(session: &Session) -> Option<String> {
    let untraced =
        |cause: &dyn Display| session.warn(format!("newly loaded code is not traced: {cause:#}"));
    let survey = session.probes.survey().inspect_err(|error| untraced(error)).ok()?;
    match survey.hazards.first() {
        Some(hazard @ Hazard::ShadowStack) => session.status.give_up(hazard),
        Some(hazard) => untraced(hazard),
        None => session.adopt(&survey).unwrap_or_else(|error| untraced(&error)),
    }
    survey.blindness()
}
