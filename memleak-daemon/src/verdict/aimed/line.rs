//! A line of code's lasting blocks, and its part in what grows.

use crate::{
    aim::{Lasting, Pile},
    model::SiteIndex,
    verdict::reading::{Rate, Sign},
};

/// A line's blocks are scaled up to the whole span, as if it was watched for at least this share.
const LEAST_WATCHED: f64 = 0.05;

/// One site's part in the growth of one type.
#[derive(Clone, Debug)]
pub struct Blame {
    pub site: SiteIndex,
    /// `None` for the types that grow only when taken together.
    pub kind: Option<u64>,
    pub share: f64,
    /// In the bytes that the program asked for; and how many of those a block has, and takes.
    pub rate: Rate,
    pub block: (f64, f64),
    pub marks: u32,
    pub sign: Sign,
    pub reason: String,
}

impl Blame {
    /// The same for a part of its objects, which has this share of its growth there, in blocks of
    /// so many bytes.
    pub fn for_part(&self, kind: Option<u64>, whole: Rate, share: f64, bytes: f64) -> Self {
        let share = share * self.share;
        let uncertainty = whole.uncertainty.map(|it| share * it);
        let rate = Rate { value: share * whole.value, uncertainty, ..whole };
        Self { kind, share, rate, block: (bytes, bytes), marks: 0, ..self.clone() }
    }
}

/// A type that grows, or the rest of them together.
pub struct Growth {
    pub kind: Option<u64>,
    pub rate: Rate,
    pub sign: Sign,
    pub is_class: bool,
    /// The size of its largest block, if it grows by that one's growing.
    pub single: Option<u64>,
}

/// The rows of one line of code, and one pile of each.
pub struct Line<'a> {
    pub rows: Vec<(&'a Lasting, Pile)>,
    pub sum: Pile,
}

impl<'a> Line<'a> {
    pub fn of(rows: &[&'a Lasting], pile: &dyn Fn(&Lasting) -> Option<Pile>) -> Self {
        let rows = rows.iter().filter_map(|&row| Some((row, pile(row).filter(|it| it.marks > 0)?)));
        let (mut rows, mut sum) = (Vec::from_iter(rows), Pile::default());
        // A line is watched from its first site on. A compiler gives it new stacks as it runs.
        let watched = 1.0 - rows.iter().map(|it| it.0.unwatched).fold(1.0, f64::min);
        for (_, pile) in &mut rows {
            pile.bytes /= watched.max(LEAST_WATCHED);
            sum += *pile;
        }
        Self { rows, sum }
    }

    pub fn moments(&self) -> u32 {
        self.sum.moments.count_ones()
    }

    pub fn site(&self) -> SiteIndex {
        self.rows[0].0.site
    }

    pub fn blame(&self, growth: &Growth, share: f64, sign: Sign, reason: &str) -> Vec<Blame> {
        // A share of less than all rests on a count of blocks.
        let error = 2.0 * ((1.0 - share).max(0.0) / f64::from(self.sum.marks)).sqrt();
        let each = |&(row, pile): &(&Lasting, Pile)| {
            let share = share * pile.bytes / self.sum.bytes;
            let scale = share * row.requested / row.footprint;
            let Rate { value, uncertainty, at_least } = growth.rate;
            let uncertainty = uncertainty.map(|it| scale * it.hypot(error * value));
            Blame {
                site: row.site,
                kind: growth.kind,
                share,
                rate: Rate { value: scale * value, uncertainty, at_least },
                block: (row.requested / row.blocks, row.footprint / row.blocks),
                marks: pile.marks,
                sign,
                reason: reason.to_owned(),
            }
        };
        self.rows.iter().map(each).collect()
    }
}
