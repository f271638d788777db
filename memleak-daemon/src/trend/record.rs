//! One site's history. It holds a cell only for the intervals in which the site did something.

use super::timeline::{Interval, Merge, seconds};
use crate::model::{Amount, Nanos, trend::AgeInterval};

#[derive(Clone, Copy, Debug, Default)]
struct Cell {
    /// Names the interval.
    start: Nanos,
    allocated_bytes: f64,
    allocated_objects: f64,
    /// What is left of the interval's allocations.
    survivors: Amount,
    /// By how much the interval changed the site's live bytes.
    change: f64,
    /// The same, averaged over the ticks that it merges, less `change`.
    lag: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Record {
    cells: Vec<Cell>,
    /// Of any age, even from erased intervals.
    pub live: Amount,
    /// What was live when that was the most bytes.
    most: Amount,
}

/// A record, laid out over every interval.
#[derive(Clone, Debug, Default)]
pub struct Course {
    /// Live bytes as the first interval began, then in each interval.
    pub levels: Vec<f64>,
    /// The live bytes that are older than the first interval, then those from each interval.
    pub survivors: Vec<f64>,
    pub live: Amount,
    pub most: Amount,
    pub allocated_objects: f64,
}

impl Course {
    /// Makes this the course of both sites together.
    pub fn add(&mut self, other: &Self) {
        for (sums, parts) in
            [(&mut self.levels, &other.levels), (&mut self.survivors, &other.survivors)]
        {
            sums.resize(parts.len(), 0.0);
            sums.iter_mut().zip(parts).for_each(|(sum, part)| *sum += part);
        }
        self.live += other.live;
        self.most += other.most;
        self.allocated_objects += other.allocated_objects;
    }
}

impl Record {
    pub const IDLE: Self = {
        let nothing = Amount { bytes: 0.0, objects: 0.0, samples: 0 };
        Self { cells: Vec::new(), live: nothing, most: nothing }
    };

    /// `born` and `now` are the starts of the block's interval, unless erased, and of the open one.
    pub fn allocated(&mut self, born: Option<Nanos>, now: Nanos, amount: Amount) {
        self.live += amount;
        if self.live.bytes >= self.most.bytes {
            self.most = self.live;
        }
        self.cell(now).change += amount.bytes;
        if let Some(born) = born {
            let cell = self.cell(born);
            cell.allocated_bytes += amount.bytes;
            cell.allocated_objects += amount.objects;
            cell.survivors += amount;
        }
    }

    pub fn freed(&mut self, born: Option<Nanos>, now: Nanos, amount: Amount) {
        self.live -= amount;
        self.cell(now).change -= amount.bytes;
        if let Some(born) = born {
            self.cell(born).survivors -= amount;
        }
    }

    fn cell(&mut self, start: Nanos) -> &mut Cell {
        let found = match self.cells.last() {
            Some(last) if last.start == start => Ok(self.cells.len() - 1),
            _ => self.find(start),
        };
        let index = found.unwrap_or_else(|index| {
            // Doubling would waste a quarter of a busy site's memory, and most of an idle one's.
            if self.cells.len() == self.cells.capacity() {
                self.cells.reserve_exact(self.cells.len().clamp(1, 6));
            }
            self.cells.insert(index, Cell { start, ..Cell::default() });
            index
        });
        &mut self.cells[index]
    }

    fn find(&self, start: Nanos) -> Result<usize, usize> {
        self.cells.binary_search_by_key(&start, |cell| cell.start)
    }

    pub fn merge(&mut self, merge: &Merge) {
        let later = self.find(merge.later).ok().map(|index| self.cells.remove(index));
        if later.is_none() && self.find(merge.earlier).is_err() {
            return;
        }
        let (later, cell) = (later.unwrap_or_default(), self.cell(merge.earlier));
        cell.allocated_bytes += later.allocated_bytes;
        cell.allocated_objects += later.allocated_objects;
        cell.survivors += later.survivors;
        cell.change += later.change;
        cell.lag = merge.weight * (cell.lag - later.change) + (1.0 - merge.weight) * later.lag;
    }

    /// Forgets the intervals that began before `start`.
    pub fn erase_before(&mut self, start: Nanos) {
        self.cells.retain(|cell| cell.start >= start);
        self.cells.shrink_to_fit();
    }

    /// Each interval's cell, or an empty one.
    fn over<'a>(&'a self, intervals: &'a [Interval]) -> impl Iterator<Item = Cell> + 'a {
        let mut cells = self.cells.iter().peekable();
        intervals.iter().map(move |interval| {
            cells.next_if(|cell| cell.start == interval.start).copied().unwrap_or_default()
        })
    }

    pub fn course(&self, intervals: &[Interval]) -> Course {
        let sum = |figure: fn(&Cell) -> f64| self.cells.iter().map(figure).sum::<f64>();
        // Sums of weights leave crumbs, which must not count as growth.
        let whole = |bytes: f64| bytes.round().max(0.0);
        let mut level = self.live.bytes - sum(|cell| cell.change);
        let mut levels = vec![whole(level)];
        let mut survivors = vec![whole(self.live.bytes - sum(|cell| cell.survivors.bytes))];
        for cell in self.over(intervals) {
            level += cell.change;
            levels.push(whole(level + cell.lag));
            survivors.push(whole(cell.survivors.bytes));
        }
        Course {
            levels,
            survivors,
            live: self.live,
            most: self.most,
            allocated_objects: sum(|cell| cell.allocated_objects),
        }
    }

    pub fn ages(&self, intervals: &[Interval]) -> Vec<AgeInterval> {
        let whole = |figure: f64| figure.round() as u64;
        let age = |(cell, interval): (Cell, &Interval)| AgeInterval {
            start_seconds: seconds(interval.start),
            end_seconds: seconds(interval.end),
            allocated_bytes: whole(cell.allocated_bytes),
            allocated_objects: whole(cell.allocated_objects),
            live_bytes: whole(cell.survivors.bytes),
            live_objects: whole(cell.survivors.objects),
        };
        let used =
            |(cell, _): &(Cell, _)| cell.allocated_objects > 0.0 || cell.allocated_bytes > 0.0;
        self.over(intervals).zip(intervals).filter(used).map(age).collect()
    }
}
