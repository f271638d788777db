//! Shares the growth of one type among the lines whose marks are on its blocks.

use super::line::{Blame, Growth, Line};
use crate::{
    aim::{Hunt, Lasting, Pile},
    model::{
        SiteIndex,
        trend::{Credit, span},
    },
    units::counted,
    verdict::reading::{Rate, Sign},
};

/// A line's blocks come from this many separate moments: if all of them were seen; if some were; and
/// if they only look like its own.
const MOMENTS: (u32, u32, u32) = (3, 4, 8);
/// A site is a cache, and no leak, if more than this share of its lasting blocks die.
const MORTAL: f64 = 0.12;
/// A line that makes more lasting blocks than this many times its type's growth replaces older ones.
/// Windows give a rate only roughly.
const REPLACES: (f64, f64) = (2.0, 8.0);
/// A line with less than this share of the growth is passed over; one seen in windows, with less than
/// that share of the first such line's.
const SLIGHT: (f64, f64) = (0.05, 0.25);
/// Lines can't all leak if they make more lasting blocks than this many times the growth.
const CROWDED: f64 = 1.6;
/// Blocks that only look like a line's own name it if it has this share of all such blocks. With
/// that share, it is one of the suspects.
const SOLE: (f64, f64) = (0.9, 0.1);
/// Beyond chance, cold probes count a line's lasting blocks to within this share.
const COUNT_ERROR: f64 = 0.05;
/// With fewer marks than this, a cache may have shown no death by chance.
const TELLING: u32 = 30;
/// A line is named for want of another only after this many seconds of lasting blocks.
const PATIENCE: f64 = 20.0;

pub struct Inquiry<'a> {
    pub hunt: &'a Hunt,
    pub growth: &'a Growth,
    /// By line.
    pub rows: &'a [Vec<&'a Lasting>],
    pub line_of: &'a dyn Fn(SiteIndex) -> usize,
}

impl<'a> Inquiry<'a> {
    /// Goes by the strongest kind of evidence that there is.
    pub fn blames(&self) -> Vec<Blame> {
        let (whole, seen) = (self.wholly_seen(), self.seen_in_windows());
        let [found, guessed] =
            [&whole, &seen].map(|it| it.iter().map(|it| self.share(it)).sum::<f64>());
        let is_crowded = whole.len() + seen.len() > 1
            && found >= Credit::MOST
            && found + guessed > CROWDED
            && !self.growth.rate.at_least;
        // What windows show of a rate is rough, so it only shares out the rest.
        let (scale, rest) = match found >= Credit::MOST {
            true => (1.0 / (found + guessed), guessed / (found + guessed)),
            false => (1.0, 1.0 - found),
        };
        let mut blames =
            Vec::from_iter(whole.iter().flat_map(|it| self.name_whole(it, scale, is_crowded)));
        for line in &seen {
            let share = rest * self.share(line) / guessed;
            let is_of_births = line.rows[0].0.is_of_births;
            let why = if is_of_births {
                "that it was seen to create"
            } else {
                "from the calls seen in windows"
            };
            blames.extend(self.name(line, share, why, !is_crowded));
        }
        if found < Credit::MOST && seen.is_empty() {
            blames.extend(self.by_looks(&whole, rest));
        }
        if blames.is_empty() { self.for_want_of_another() } else { blames }
    }

    /// The lines that are no caches, with one pile of each row; the largest first.
    fn lines(&self, pile: impl Fn(&Lasting) -> Option<Pile>) -> Vec<Line<'a>> {
        let each = |rows: &Vec<&'a Lasting>| {
            let marks = |row: &&Lasting| f64::from(row.all.marks.max(1));
            let deaths: f64 = rows.iter().map(|row| row.mortality * marks(row)).sum();
            let is_mortal = deaths > MORTAL * rows.iter().map(marks).sum::<f64>();
            let lasts =
                |row: &Lasting| row.mortality <= MORTAL && (!is_mortal || row.all.marks >= TELLING);
            Line::of(rows, &|row| pile(row).filter(|_| lasts(row)))
        };
        let ripe = self.rows.iter().filter(|rows| !self.is_too_new(rows));
        let mut lines = Vec::from_iter(ripe.map(each).filter(|line| line.sum.marks > 0));
        lines.sort_by(|a, b| b.sum.bytes.total_cmp(&a.sum.bytes));
        lines
    }

    /// A call behind wrappers gets its probe late. Until a cache there could show its deaths, the
    /// line is neither blamed nor cleared.
    fn is_too_new(&self, rows: &[&Lasting]) -> bool {
        let cold = rows.iter().filter(|row| row.is_cold);
        let unwatched = cold.map(|row| row.unwatched).reduce(f64::min).unwrap_or(0.0);
        unwatched > 0.0 && (1.0 - unwatched) * self.hunt.span < Hunt::LEAST_SPAN
    }

    fn share(&self, line: &Line) -> f64 {
        line.sum.bytes / self.hunt.span / self.growth.rate.value
    }

    fn is_modest(&self, line: &Line, most: f64) -> bool {
        self.growth.rate.at_least || self.share(line) <= most
    }

    fn wholly_seen(&self) -> Vec<Line<'a>> {
        let mut lines = self.lines(|row| row.is_complete.then_some(row.own));
        lines.retain(|line| {
            let is_recent = line.sum.moments >> 32 != 0;
            line.moments() >= MOMENTS.0
                && is_recent
                && self.share(line) >= SLIGHT.0
                && self.is_modest(line, REPLACES.0)
        });
        lines
    }

    /// Those whose blocks windows have seen last, at so many moments.
    fn partly_seen(&self, moments: u32) -> Vec<Line<'a>> {
        let mut lines = self.lines(|row| (!row.is_complete).then_some(row.own));
        lines.retain(|line| self.is_modest(line, REPLACES.1) && line.moments() >= moments);
        lines
    }

    fn seen_in_windows(&self) -> Vec<Line<'a>> {
        let mut lines = self.partly_seen(MOMENTS.1);
        let least = (SLIGHT.1 * lines.first().map_or(0.0, |it| self.share(it))).max(SLIGHT.0);
        lines.retain(|line| self.share(line) >= least);
        lines
    }

    fn name(&self, line: &Line, share: f64, why: &str, is_sure: bool) -> Vec<Blame> {
        let (blocks, age) = (counted(line.sum.marks.into(), "block"), span(self.hunt.age));
        let doubt = if is_sure { "" } else { "; but another line would explain that too" };
        let reason = format!("its type grows, and {blocks} {why} lived for over {age}{doubt}");
        line.blame(
            self.growth,
            share,
            if is_sure { self.growth.sign } else { Sign::Wavers },
            &reason,
        )
    }

    fn name_whole(&self, line: &Line, scale: f64, is_crowded: bool) -> Vec<Blame> {
        let share = scale * self.share(line);
        let is_sure = !is_crowded && (share >= SLIGHT.1 || line.sum.marks >= TELLING);
        let mut blames = self.name(line, share, "from its calls, all seen,", is_sure);
        // Where the type's count swings, the line's own is the better.
        let error = COUNT_ERROR.hypot(2.0 / f64::from(line.sum.marks).sqrt());
        for Blame { rate, .. } in &mut blames {
            if rate.uncertainty.is_some_and(|it| it > error * rate.value) {
                *rate = Rate::within(rate.value / scale, error * rate.value / scale);
            }
        }
        blames
    }

    /// Finds who makes the `rest` of the growth, beside the lines that are `named`.
    fn by_looks(&self, named: &[Line], rest: f64) -> Vec<Blame> {
        let is_of = |line: &Line, site| (self.line_of)(line.site()) == (self.line_of)(site);
        let rivals = Vec::from_iter(self.partly_seen(2).iter().map(Line::site));
        let mut lines = self.lines(|row| Some(row.alike));
        lines.retain(|line| !named.iter().any(|named| is_of(named, line.site())));
        let all: f64 = lines.iter().map(|line| line.sum.bytes).sum();
        lines.retain(|it| {
            it.moments() >= MOMENTS.2
                && self.is_modest(it, REPLACES.0)
                && it.sum.bytes >= SOLE.1 * all
        });
        let each = |line: &Line| {
            let (part, doubles) =
                (line.sum.bytes / all, line.rows.iter().flat_map(|it| &it.0.doubles));
            // A line that is known to leak such blocks is a likelier source of the rest.
            let is_sole = named.is_empty()
                && part >= SOLE.0
                && !self.rows.iter().any(|rows| self.is_too_new(rows))
                && rivals.iter().chain(doubles).all(|&site| is_of(line, site));
            let why = "that look like its own, and lie where it last allocated,";
            self.name(line, if is_sole { rest } else { rest * part }, why, is_sole)
        };
        lines.iter().flat_map(each).collect()
    }

    /// The line that made the one block that grows, or the only one that makes the type at all.
    fn for_want_of_another(&self) -> Vec<Blame> {
        let Self { hunt, growth, rows, .. } = *self;
        let one = |row: &Lasting| Pile { marks: 1, bytes: row.largest as f64, moments: 0 };
        let largest = rows.iter().flatten().find(|row| Some(row.largest) == growth.single);
        if let Some(&row) = largest {
            let reason = "it made its type's largest block, which keeps growing";
            return Line::of(&[row], &|row| Some(one(row))).blame(growth, 1.0, growth.sign, reason);
        }
        let [rows] = rows else { return Vec::new() };
        let line = Line::of(rows, &|row| Some(row.all).filter(|_| !row.is_of_births || row.keeps));
        if hunt.span < PATIENCE || line.moments() < MOMENTS.2 || growth.kind.is_none() {
            return Vec::new();
        }
        // Blocks of one size may well come from a call that no probe has met.
        let sign = if growth.is_class { growth.sign } else { Sign::Wavers };
        line.blame(growth, 1.0, sign, "its type grows, and no other line was seen to make one")
    }
}
