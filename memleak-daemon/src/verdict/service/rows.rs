//! Lines up what several lives have of the same site or type. Pure.

use std::{collections::BTreeMap, sync::Arc};

use super::life::{Life, Role};
use crate::model::{Process, Site, scan::Holder};

/// Each item, by its id, with what each of the lives has of it.
pub fn by_id<'a, T>(
    lives: &[&'a Life],
    items: impl Fn(&'a Process) -> &'a [T],
    id: fn(&T) -> &str,
) -> impl Iterator<Item = Vec<Option<&'a T>>>
where
    T: 'a,
{
    let mut all = BTreeMap::<&str, Vec<_>>::new();
    for (place, life) in lives.iter().enumerate() {
        for item in items(&life.report) {
            all.entry(id(item)).or_insert_with(|| vec![None; lives.len()])[place] = Some(item);
        }
    }
    all.into_values()
}

/// A parent forks its first workers from one place, and their successors from another. So two stacks are
/// one site if they begin alike, and no life has both.
pub fn across_forks(mut rows: Vec<Vec<Option<&Site>>>) -> Vec<Vec<Option<&Site>>> {
    fn places<'a>(
        row: &[Option<&'a Site>],
    ) -> impl Iterator<Item = (&'a Option<Arc<str>>, Option<u32>, Option<u64>)> + use<'a> {
        let frames = row.iter().flatten().next().map_or(&[][..], |site| &site.frames);
        frames.iter().map(|it| (&it.function, it.line, it.offset))
    }
    rows.sort_by(|a, b| places(a).cmp(places(b)));
    rows.dedup_by(|row, kept| {
        let alike = places(row).zip(places(kept)).take_while(|(a, b)| a == b).count();
        let line = row
            .iter()
            .flatten()
            .next()
            .and_then(|site| site.frames.iter().position(|frame| Some(frame) == site.caller()));
        let is_same = line.is_some_and(|line| alike > line)
            && row.iter().zip(&*kept).all(|(a, b)| a.is_none() || b.is_none());
        if is_same {
            kept.iter_mut().zip(row).for_each(|(kept, site)| *kept = kept.or(*site));
        }
        is_same
    });
    rows
}

/// What all the role's processes hold, by the figures of the `lives`. The `shared` part counts once.
pub fn total(
    role: &Role,
    lives: &[&Life],
    is_common: bool,
    shared: u64,
    figure: impl Fn(usize) -> u64,
) -> u64 {
    let mut places = Vec::from_iter((0..lives.len()).filter(|&it| !lives[it].has_exited()));
    if places.is_empty() {
        places.extend(lives.len().checked_sub(1));
    }
    let own: f64 = places.iter().map(|&it| figure(it).saturating_sub(shared) as f64).sum();
    let scale = if is_common { role.processes as f64 / places.len().max(1) as f64 } else { 1.0 };
    ((own * scale) as u64)
        .saturating_add(places.iter().map(|&it| figure(it).min(shared)).max().unwrap_or(0))
}

/// From the holders in one process, which has `own` bytes, to those of `all` the bytes.
pub fn spread(holders: &mut Option<Vec<Holder>>, own: u64, all: u64) {
    let scale = |bytes: u64| (bytes as f64 * all as f64 / own.max(1) as f64) as u64;
    for holder in holders.iter_mut().flatten().filter(|_| own > 0) {
        (holder.bytes, holder.gained_bytes) = (scale(holder.bytes), holder.gained_bytes.map(scale));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Frame;

    fn site(id: &str) -> Site {
        let frame = |name: &str| Frame { function: Some(name.into()), ..Frame::default() };
        Site { id: id.into(), frames: id.split(' ').map(frame).collect(), ..Site::default() }
    }

    #[test]
    fn stacks_that_differ_only_in_how_the_worker_began_are_one_site() {
        let first = ["keep get start", "keep put start", "fill start"].map(site);
        let later = ["keep put respawn", "keep get respawn", "log respawn"].map(site);
        let rows = first.iter().map(|it| vec![Some(it), None]);
        let rows = across_forks(rows.chain(later.iter().map(|it| vec![None, Some(it)])).collect());
        let ids = rows.iter().map(|row| Vec::from_iter(row.iter().flatten().map(|it| &*it.id)));
        assert_eq!(
            Vec::from_iter(ids.map(|ids| ids.join(", "))),
            [
                "fill start",
                "keep get start, keep get respawn",
                "keep put start, keep put respawn",
                "log respawn"
            ]
        );
    }
}
