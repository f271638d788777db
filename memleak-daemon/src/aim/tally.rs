//! Counts one site's marks on the blocks of one type.

use std::ops::AddAssign;

use super::{
    habit::{Habit, Source},
    marks::Mark,
};
use crate::{
    heap::{Sighting, look::Look},
    model::SiteIndex,
};

/// Windows that stand for less than this many times their length missed next to nothing.
const UNBROKEN: f32 = 1.25;
/// A row is complete if windows saw no more than this share of its own.
const GUESSED: f64 = 0.1;
/// A block that is made between a window's end and the look at it passes for the window's. A site's
/// own must be this many times what that explains.
const OVER_LAG: f64 = 4.0;
/// Blocks that all look the same may have been replaced unseen, unless windows watched this many.
const WATCHED: f64 = 6.0;

/// Some blocks that have lasted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pile {
    pub marks: u32,
    /// The footprint of all the blocks that they stand for.
    pub bytes: f64,
    /// A bit for each 64th of the span in which any was born.
    pub moments: u64,
}

impl AddAssign for Pile {
    fn add_assign(&mut self, other: Self) {
        self.marks += other.marks;
        self.bytes += other.bytes;
        self.moments |= other.moments;
    }
}

/// The blocks of one type that have one site's marks.
#[derive(Clone, Debug, Default)]
pub struct Lasting {
    pub site: SiteIndex,
    pub kind: u64,
    /// Whether its marks are on an interpreter's objects.
    pub is_of_births: bool,
    /// Whether its call has a cold probe.
    pub is_cold: bool,
    /// The share of the span that had passed before that probe first saw the site.
    pub unwatched: f64,
    /// Whether most of the site's marks are still there.
    pub keeps: bool,
    /// The bytes asked for, and those taken, by the marked blocks of any age; and the largest one.
    pub requested: f64,
    pub footprint: f64,
    pub blocks: f64,
    pub largest: u64,
    /// Those that have lasted, with no regard to windows.
    pub all: Pile,
    /// Those that are known to be the site's own; and whether no such block can have been missed.
    pub own: Pile,
    pub is_complete: bool,
    /// Those that look like the site's own; and the other busy sites whose blocks look so too.
    pub alike: Pile,
    pub doubles: Vec<SiteIndex>,
    /// How many of its own that had lasted are gone, for each one that is there.
    pub mortality: f64,
}

impl Lasting {
    /// Adds the same site's and type's row from another process.
    pub fn absorb(&mut self, other: &Self) {
        let [own, others] = [self.all.marks, other.all.marks].map(f64::from);
        self.mortality =
            (own * self.mortality + others * other.mortality) / (own + others).max(1.0);
        self.is_complete &= other.is_complete;
        self.keeps &= other.keeps;
        self.unwatched = self.unwatched.min(other.unwatched);
        self.requested += other.requested;
        self.footprint += other.footprint;
        self.blocks += other.blocks;
        self.largest = self.largest.max(other.largest);
        self.all += other.all;
        self.own += other.own;
        self.alike += other.alike;
        self.doubles.extend(&other.doubles);
    }
}

/// A site whose blocks the sieve has had glimpses of.
pub(super) struct Known<'a> {
    pub site: SiteIndex,
    pub habit: &'a Habit,
    pub keeps: bool,
}

/// A row, while its marks are counted.
pub(super) struct Tally<'a> {
    pub row: Lasting,
    pub habit: &'a Habit,
    /// The bytes of its own that only windows saw, and how many such blocks a window was open on, on
    /// average; the look of one, and whether any differs.
    guessed: f64,
    watched: f64,
    look: Option<Option<Look>>,
    looks_differ: bool,
    /// One that looks like its own, and whether another began with a different word.
    example: Option<Sighting>,
    heads_differ: bool,
    /// One that has lasted, whatever it looks like.
    sample: Option<Sighting>,
}

impl<'a> Tally<'a> {
    pub fn new(site: SiteIndex, kind: u64, habit: &'a Habit, keeps: bool) -> Self {
        let row = Lasting { site, kind, keeps, is_cold: habit.is_cold(), ..Lasting::default() };
        let (guessed, watched, look, looks_differ, example, heads_differ, sample) =
            Default::default();
        Self { row, habit, guessed, watched, look, looks_differ, example, heads_differ, sample }
    }

    /// Takes a mark of any age.
    pub fn describe(&mut self, mark: &Mark, found: Sighting) {
        // A constant that was passed to a wrapper may be no size at all.
        let is_size = mark.size > 0 && found.requests().contains(&mark.size);
        self.row.is_of_births = mark.source == Source::Born;
        let usable = if self.row.is_of_births { found.footprint } else { found.size };
        self.row.requested += if is_size { mark.size } else { usable } as f64;
        self.row.footprint += found.footprint as f64;
        self.row.blocks += 1.0;
        self.row.largest = self.row.largest.max(found.footprint);
    }

    /// Takes a mark that has lasted.
    pub fn add(&mut self, mark: &Mark, one: Pile, is_alike: bool) {
        self.row.all += one;
        self.sample = mark.last;
        let is_still = mark.still == mark.born;
        let sees_frees = mark.source == Source::Entry && mark.weight < UNBROKEN;
        let (is_seen, is_guessed) = match self.row.keeps {
            true => (mark.source == Source::Cold || sees_frees, is_still && !self.habit.is_cold()),
            false => (mark.alone && is_still && is_alike, mark.guarded && is_still && is_alike),
        };
        if is_seen {
            self.row.own += one;
        } else if is_guessed {
            let bytes = one.bytes * f64::from(mark.weight);
            self.row.own += Pile { bytes, ..one };
            self.guessed += bytes;
            self.watched += 1.0 / f64::from(mark.weight);
            self.looks_differ |= *self.look.get_or_insert(mark.first) != mark.first;
        }
    }

    /// Takes a block that has long looked like the site's own.
    pub fn add_alike(&mut self, found: Sighting, one: Pile) {
        self.row.alike += one;
        self.heads_differ |= self.example.get_or_insert(found).look.head() != found.look.head();
    }

    /// Takes the deaths of marks that had lasted, and of such blocks.
    pub fn weigh_deaths(&mut self, marks: f64, alike: f64) {
        let row = &mut self.row;
        row.is_complete = self.guessed <= GUESSED * row.own.bytes;
        let each = f64::from(self.habit.level).exp2();
        let share = |gone: f64, alive: Pile| gone / each / f64::from(alive.marks.max(1));
        let (marks, alike) = (share(marks, row.all), share(alike, row.alike));
        row.mortality = match row.keeps {
            // Blocks that are kept may be written to.
            true if row.is_complete => marks,
            true => marks.max(alike),
            // The marks of a site that frees pass to other sites' blocks, which may well die.
            false => alike,
        };
    }

    /// Takes back what windows can't vouch for. `lag` is the share of the time that passed between
    /// their ends and the looks at their blocks, and `known` are the sites whose looks are.
    pub fn doubt(&mut self, lag: f64, known: &[Known]) {
        let row = &mut self.row;
        // An object is known to have outlived its window, and nothing less may name its line.
        if row.is_of_births {
            row.alike = Pile::default();
            return;
        }
        // A leak that has no cold probe may take, unseen, each address that this site frees.
        let takes = |other: &Known| {
            let resembles = self.sample.and_then(|block| other.habit.resembles(&block));
            other.site != row.site
                && other.keeps
                && !other.habit.is_cold()
                && resembles == Some(true)
        };
        if self.habit.frees() && known.iter().any(takes) {
            (row.own, row.alike) = Default::default();
        }
        let is_doubtful = match row.keeps {
            true => !self.looks_differ && self.watched < WATCHED,
            false => f64::from(row.own.marks) < OVER_LAG * lag * f64::from(row.alike.marks),
        };
        if is_doubtful && !row.is_complete {
            row.own = Pile::default();
        }
        if let Some(example) = self.example.filter(|_| !self.row.keeps || self.row.own.marks == 0) {
            self.compare(example, known);
        }
    }

    /// Finds who else may have made the blocks that have its marks.
    fn compare(&mut self, example: Sighting, known: &[Known]) {
        let row = &mut self.row;
        let mut makers =
            Vec::from_iter(known.iter().filter(|it| it.habit.resembles(&example) == Some(true)));
        let head = example.look.head().filter(|_| !self.heads_differ);
        if let Some(head) = head.filter(|&head| makers.iter().any(|it| it.habit.has_shown(head))) {
            if makers.iter().any(|it| it.site == row.site) && !self.habit.has_shown(head) {
                (row.own, row.alike) = Default::default();
            }
            makers.retain(|it| it.habit.has_shown(head));
        }
        // A cold call would have left a mark of its own.
        makers.retain(|it| it.site != row.site && !it.habit.is_cold());
        // One with no probe may have taken the address even within a window.
        if makers.iter().any(|it| it.habit.probe.is_none()) && !row.is_complete {
            row.own = Pile::default();
        }
        row.doubles = makers.into_iter().map(|it| it.site).collect();
    }
}
