//! The program's own mappings, as disjoint ranges of whole pages.

use std::{collections::BTreeMap, ops::Range};

use rustc_hash::FxHashMap;

use super::{MAX_IN_FLIGHT, Observer};
use crate::{
    arch::page_size,
    model::{Amount, Nanos, SiteIndex},
};

/// A part of one mapping. Each usable piece counts as an object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Piece {
    pub start: u64,
    pub end: u64,
    pub site: SiteIndex,
    /// When it became usable.
    pub born: Nanos,
    /// False for a `PROT_NONE` reservation.
    pub usable: bool,
}

impl Piece {
    pub fn amount(&self) -> Amount {
        Amount::block(self.end - self.start, 1.0)
    }
}

#[derive(Default)]
pub struct Ranges {
    pieces: BTreeMap<u64, Piece>,
    /// What each thread last passed to `mremap`.
    moved: FxHashMap<u32, Vec<Piece>>,
}

impl Ranges {
    /// The pages that a call with this address and length covers.
    pub fn pages(address: u64, length: u64) -> Range<u64> {
        let end =
            address.checked_add(length).and_then(|end| end.checked_next_multiple_of(page_size()));
        // The kernel refuses a range that leaves user space, or begins within a page.
        address
            ..end
                .filter(|&end| end <= 1 << 56 && address.is_multiple_of(page_size()))
                .unwrap_or(address)
    }

    pub fn count(&self) -> usize {
        self.pieces.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Piece> {
        self.pieces.values()
    }

    /// Replaces whatever was there.
    pub fn map(&mut self, piece: Piece, observer: &mut impl Observer) {
        self.unmap(piece.start..piece.end, observer);
        if piece.start == piece.end {
            return;
        }
        if piece.usable {
            observer.allocated(piece.site, piece.born, piece.amount());
        } else {
            observer.reserved(piece.site, (piece.end - piece.start) as i64);
        }
        self.pieces.insert(piece.start, piece);
    }

    /// Returns what was removed.
    pub fn unmap(&mut self, range: Range<u64>, observer: &mut impl Observer) -> Vec<Piece> {
        let mut removed: Vec<_> = self.overlapping(&range).collect();
        for piece in &mut removed {
            self.pieces.remove(&piece.start);
            let mut gone = piece.amount();
            let rests =
                [Piece { end: range.start, ..*piece }, Piece { start: range.end, ..*piece }];
            for rest in rests.into_iter().filter(|rest| rest.start < rest.end) {
                gone -= rest.amount();
                self.pieces.insert(rest.start, rest);
            }
            (piece.start, piece.end) = (piece.start.max(range.start), piece.end.min(range.end));
            report_gone(piece, gone, observer);
        }
        removed
    }

    /// From the highest down.
    fn overlapping(&self, range: &Range<u64>) -> impl Iterator<Item = Piece> {
        let (start, any) = (range.start, !range.is_empty());
        self.pieces
            .range(..range.end)
            .rev()
            .map(|(_, &piece)| piece)
            .take_while(move |p| any && p.end > start)
    }

    /// Memory that becomes usable counts as allocated then, at the site that mapped it.
    pub fn protect(
        &mut self,
        range: Range<u64>,
        usable: bool,
        now: Nanos,
        observer: &mut impl Observer,
    ) {
        let changed: Vec<_> =
            self.overlapping(&range).filter(|piece| piece.usable != usable).collect();
        for piece in changed {
            let (start, end) = (piece.start.max(range.start), piece.end.min(range.end));
            self.map(Piece { start, end, born: now, usable, ..piece }, observer);
        }
    }

    /// Unmaps for `mremap`, in a way that [`Self::restore`] can undo.
    pub fn begin_move(&mut self, tid: u32, range: Range<u64>, observer: &mut impl Observer) {
        if self.moved.len() >= MAX_IN_FLIGHT {
            self.moved.clear();
        }
        let removed = self.unmap(range, observer);
        self.moved.insert(tid, removed);
    }

    /// Returns whether what the thread moved is usable, as far as is known.
    pub fn end_move(&mut self, tid: u32) -> bool {
        self.moved.remove(&tid).unwrap_or_default().first().is_none_or(|piece| piece.usable)
    }

    pub fn restore(&mut self, tid: u32, observer: &mut impl Observer) {
        for mut piece in self.moved.remove(&tid).unwrap_or_default() {
            self.unmap(piece.start..piece.end, observer);
            // Join it again with what the attempt split it from.
            let around = piece.start.saturating_sub(1)..piece.end + 1;
            let kin = |other: &Piece| {
                (other.site, other.born, other.usable) == (piece.site, piece.born, piece.usable)
            };
            for other in self.overlapping(&around).filter(kin).collect::<Vec<_>>() {
                self.unmap(other.start..other.end, observer);
                (piece.start, piece.end) = (piece.start.min(other.start), piece.end.max(other.end));
            }
            report_gone(&piece, -piece.amount(), observer);
            self.pieces.insert(piece.start, piece);
        }
    }

    /// Drops what was born before `as_of` and isn't in `mapped`, which is sorted and disjoint.
    pub fn keep_within(
        &mut self,
        mapped: &[Range<u64>],
        as_of: Nanos,
        observer: &mut impl Observer,
    ) {
        let starts = [0].into_iter().chain(mapped.iter().map(|range| range.end));
        let ends = mapped.iter().map(|range| range.start).chain([u64::MAX]);
        for hole in starts.zip(ends).map(|(start, end)| start..end) {
            for piece in
                self.overlapping(&hole).filter(|piece| piece.born < as_of).collect::<Vec<_>>()
            {
                self.unmap(piece.start.max(hole.start)..piece.end.min(hole.end), observer);
            }
        }
    }
}

fn report_gone(piece: &Piece, amount: Amount, observer: &mut impl Observer) {
    if piece.usable {
        observer.freed(piece.site, piece.born, amount);
    } else {
        observer.reserved(piece.site, -amount.bytes as i64);
    }
}
