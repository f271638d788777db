//! Lets only a few processes have probes on one allocator at a time.
//!
//! The kernel asks every process's link about each hit in a shared library, so a call would cost more
//! for each other process that is traced. Past these few, they take turns. Pure: time is passed in.

use std::sync::{Arc, Mutex};

use crate::{
    locks::lock,
    model::{Nanos, SECOND},
};

/// How many are in at a time; and how many with those that hunt, which don't wait in line.
const MOST_IN: (usize, usize) = (8, 12);
/// It is too short for a process to count as traced throughout.
const TURN: Nanos = 2 * SECOND;

#[derive(Clone, Default)]
pub(super) struct Floor(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    /// Those that wait are in the order in which they came.
    places: Vec<(u64, usize, State)>,
    issued: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Out,
    Waiting,
    In(Nanos),
}

/// One process's, until it is dropped.
pub(super) struct Place {
    floor: Floor,
    number: u64,
    library: usize,
}

impl Floor {
    /// `library` is the same for the processes that share their allocator's file.
    pub fn join(&self, library: usize) -> Place {
        let table = &mut *lock(&self.0);
        table.issued += 1;
        table.places.push((table.issued, library, State::Out));
        Place { floor: self.clone(), number: table.issued, library }
    }
}

impl Place {
    /// Has `change` choose its next state, from its own, the others' and how many wait before it.
    fn update(&self, change: impl FnOnce(State, &[State], usize) -> State) -> State {
        let places = &mut lock(&self.floor.0).places;
        let Some(own) = places.iter().position(|it| it.0 == self.number) else { return State::Out };
        let others = |end: usize| {
            places[..end]
                .iter()
                .filter(|it| it.1 == self.library && it.0 != self.number)
                .map(|it| it.2)
        };
        let before = places[own].2;
        let ahead = others(if before == State::Waiting { own } else { places.len() });
        let after = change(
            before,
            &Vec::from_iter(others(places.len())),
            ahead.filter(|&it| it == State::Waiting).count(),
        );
        if after != before {
            places.remove(own);
            places.push((self.number, self.library, after));
        }
        after
    }

    /// Returns whether its probes may go in. If not, it waits in line, and is to ask again.
    pub fn enter(&self, now: Nanos, is_hunting: bool) -> bool {
        let state = self.update(|own, others, ahead| {
            let inside = others.iter().filter(|it| matches!(it, State::In(_))).count();
            match own {
                State::In(_) => own,
                _ if inside + ahead < MOST_IN.0 || is_hunting && inside < MOST_IN.1 => {
                    State::In(now)
                }
                _ => State::Waiting,
            }
        });
        state != State::Waiting
    }

    pub fn leave(&self) {
        self.update(|_, _, _| State::Out);
    }

    /// Whether it may keep its probes in. If not, it has left.
    pub fn stays(&self, now: Nanos) -> bool {
        let state = self.update(|own, others, _| match own {
            State::In(since) if now - since >= TURN && others.contains(&State::Waiting) => {
                State::Out
            }
            own => own,
        });
        matches!(state, State::In(_))
    }

    /// How many others have no probes on its library now.
    pub fn absent(&self) -> usize {
        let places = &lock(&self.floor.0).places;
        let others = places.iter().filter(|it| it.0 != self.number);
        others.filter(|it| it.1 != self.library || !matches!(it.2, State::In(_))).count()
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        lock(&self.floor.0).places.retain(|it| it.0 != self.number);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowd_takes_even_turns_and_a_few_never_leave() {
        for (count, share) in [(MOST_IN.0, 1.0), (64, MOST_IN.0 as f64 / 64.0)] {
            let floor = Floor::default();
            let (places, other) =
                (Vec::from_iter((0..count).map(|_| floor.join(1))), floor.join(2));
            let (mut ticks, mut is_in) = (vec![0.0; count], vec![false; count]);
            for now in (0..1600).map(|tick| tick * SECOND / 10) {
                for (nth, place) in places.iter().enumerate() {
                    is_in[nth] =
                        if is_in[nth] { place.stays(now) } else { place.enter(now, false) };
                    ticks[nth] += f64::from(is_in[nth]);
                }
                assert!(is_in.iter().filter(|&&it| it).count() <= MOST_IN.0);
                assert!(other.enter(now, false) && other.stays(now));
            }
            assert!(ticks.iter().all(|it| (it / 1600.0 / share - 1.0).abs() < 0.15), "{ticks:?}");
        }
    }
}
