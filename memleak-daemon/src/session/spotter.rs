//! Goes along with the censuses: tells the books what became of marked blocks, and the pilot where
//! to aim.

use std::{
    sync::{Arc, Weak, mpsc},
    thread,
    time::Duration,
};

use anyhow::Result;

use super::{
    breeder::Breeder, counting::Companion, handle::Session, orders::Orders, sights::Sights,
    status::State,
};
use crate::{
    aim::{Hits, Quarry, Source},
    books::Entry,
    heap::{Census, series::Series},
    model::{Aim, Nanos, SECOND, Verdict},
    patience::errand,
    target::Family,
    trend::seconds,
    verdict::{
        self, Censuses,
        service::{MATURE, heed},
    },
};

/// A hunt outlasts its reason by this long, since a verdict may waver.
const LINGERS: Nanos = 30 * SECOND;
/// Censuses that are further apart than this many seconds take so long to a verdict that windows
/// stay long enough for one of their own.
const SLOW_CENSUS: f64 = 5.0;
/// The next census waits this long for orders. The calls in a large program take longer to find.
const DRAWING: Duration = Duration::from_millis(500);

type Drawn = Result<((Orders, Aim), Sights)>;

pub(super) struct Spotter {
    session: Weak<Session>,
    watched: Vec<(u64, Nanos)>,
    asked_at: Nanos,
    /// What grew, and when that was last so in a process that was seen in windows.
    quarry: Option<(Quarry, Nanos)>,
    /// Empty once a file has hung, and while orders are being drawn.
    sights: Option<Sights>,
    drawing: Option<mpsc::Receiver<Drawn>>,
    breeder: Breeder,
}

impl Spotter {
    pub fn new(session: &Arc<Session>) -> Self {
        let (session, sights) = (Arc::downgrade(session), Some(Sights::default()));
        Self {
            session,
            watched: Vec::new(),
            asked_at: 0,
            quarry: None,
            sights,
            drawing: None,
            breeder: Breeder::default(),
        }
    }

    fn aim(&mut self, session: &Arc<Session>, census: &Census, series: &Series) {
        let (now, state) = (session.status.now(), session.status.lock());
        let (in_windows, time, all_read) =
            (state.meter.in_windows, state.meter.exposure(), reads_all(&state, series));
        drop(state);
        let can_aim = (self.sights.is_some() || self.drawing.is_some())
            && !session.probes.has_slow_links()
            && session.options().budget.is_some();
        session.status.lock().glances = can_aim && all_read && series.tick() <= SLOW_CENSUS;
        let (censuses, at_calls) =
            (Censuses { series, losses: Default::default() }, in_windows && can_aim);
        let has_objects = census.types.iter().any(|count| count.class.is_some());
        let mut heap = (at_calls || has_objects).then(|| verdict::judge_heap(&censuses)).flatten();
        // No probe sees into a collected heap.
        heap.iter_mut().for_each(|heap| heap.types.retain(|kind| !kind.is_collected()));
        if seconds(now) < MATURE {
            let tips = session.status.lock().tips.clone();
            heap.iter_mut().for_each(|heap| heed(heap, &tips));
        }
        let at_births = self.breeder.aim(session, census, heap.as_mut(), LINGERS);
        if let Some(heap) = heap.as_mut().filter(|_| !in_windows) {
            heap.types.retain(|it| {
                it.allocator == Family::Pymalloc.name() && it.verdict <= Verdict::Suspect
            });
            heap.overall_verdict = Verdict::Stable;
        }
        let heap = heap.filter(|_| can_aim);
        self.give_orders(session, at_births, Duration::ZERO);
        let Some(mut sights) = self.sights.take() else { return };
        sights.count(seconds(now), time, &hits(session), !in_windows);
        let quarry = heap
            .as_ref()
            .and_then(|heap| Quarry::of(heap, verdict::lead(series)))
            .map(|quarry| (quarry, now));
        self.quarry = quarry.or(self.quarry.take().filter(|(_, at)| now - at < LINGERS));
        let Some((quarry, _)) = self.quarry.clone() else {
            session.status.lock().orders = None;
            if !at_births && session.desk().books().marks().is_hunting() {
                session.enter(&Entry::HuntEnded);
            }
            self.sights = Some(Sights { traffic: sights.traffic, ..Sights::default() });
            return;
        };
        let hunt = session.desk().books().marks().evidence(now);
        let at_ease =
            hunt.zip(heap).is_some_and(|(hunt, heap)| verdict::is_explained(&hunt, &heap));
        let (own, (sender, drawn)) = (session.clone(), mpsc::channel());
        let draw =
            move || _ = sender.send(errand(move || (sights.set(&own, &quarry, at_ease), sights)));
        self.drawing = thread::Builder::new().name("sights".into()).spawn(draw).ok().map(|_| drawn);
        self.give_orders(session, at_births, DRAWING);
    }

    fn give_orders(&mut self, session: &Session, at_births: bool, patience: Duration) {
        let Some(Ok(drawn)) = self.drawing.as_ref().map(|it| it.recv_timeout(patience)) else {
            return;
        };
        self.drawing = None;
        match drawn {
            Ok(((orders, aim), sights)) => {
                self.sights = Some(sights);
                let state = &mut *session.status.lock();
                let Aim { since_seconds, birthplaces, .. } =
                    state.aim.filter(|_| at_births).unwrap_or(aim);
                let aim = Aim { since_seconds, birthplaces, ..aim };
                (state.orders, state.aim) = (Some(Arc::new(orders)), Some(aim));
            }
            Err(error) => {
                session.warn(format!("probes are not aimed: {error:#}"));
                session.status.lock().orders = None;
            }
        }
    }
}

impl Companion for Spotter {
    fn watched(&mut self) -> Vec<u64> {
        let Some(session) = self.session.upgrade() else { return Vec::new() };
        (self.asked_at, self.watched) = (session.status.now(), session.desk().books().watched());
        self.watched.iter().map(|&(address, _)| address).collect()
    }

    fn counted(&mut self, census: &Census, series: &Series) {
        let Some(session) = self.session.upgrade() else { return };
        let mut found: Vec<_> = self.watched.drain(..).map(|(at, born)| (at, born, None)).collect();
        census.sightings.iter().for_each(|&(place, sighting)| found[place].2 = Some(sighting));
        // A census that missed an allocator would seem to show its blocks freed.
        let known = series.latest().map_or(0, |heap| heap.allocators.len());
        if !found.is_empty() && census.allocators.len() >= known {
            session.settle();
            session.enter(&Entry::Sighted(found, self.asked_at));
        }
        self.aim(&session, census, series);
    }
}

/// Whether the census reads the allocator that likely serves `malloc`, and no other may be in use.
fn reads_all(state: &State, series: &Series) -> bool {
    let is_read =
        |name| series.latest().is_some_and(|it| it.allocators.iter().any(|a| a.name == name));
    let mut probed = state.allocators.iter().map(|family| family.name());
    // The C library's own is there even if it has been replaced.
    let first = probed.next().is_some_and(is_read);
    first && probed.all(|name| is_read(name) || ["glibc", "musl"].contains(&name))
}

/// By `SiteIndex`.
fn hits(session: &Session) -> Vec<Hits> {
    let desk = session.desk();
    let (totals, marks) = (&desk.books().totals().0, desk.books().marks());
    let counts = |site: usize| Hits {
        glanced: totals.get(site).map_or(0, |it| it.allocated.samples) as f64,
        sieved: marks.hits(site, Source::Sieve) as f64,
        called: (marks.hits(site, Source::Cold) + marks.hits(site, Source::Hot)) as f64,
    };
    (0..desk.catalogue.stacks.len()).map(counts).collect()
}
