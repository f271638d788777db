//! Chooses which of an interpreter's birthplaces get a probe in a window.
//!
//! The fewer busy places there are in it, the longer a window lasts for its cost.

use memleak_common::Offspring;

/// One window in so many is on more than the places that are known to make what is wanted.
const EXPLORES: u64 = 3;

/// Takes what each place has been seen to make. `is_built_in` tells the classes that have places of
/// their own, and `luck` is any number.
pub fn choose(
    seen: &[Offspring],
    window: u64,
    is_built_in: impl Fn(u64) -> bool,
    luck: usize,
) -> Vec<bool> {
    if !window.is_multiple_of(EXPLORES) && seen.contains(&Offspring::WANTED) {
        return seen.iter().map(|&it| it == Offspring::WANTED).collect();
    }
    let mut chosen =
        Vec::from_iter(seen.iter().map(|it| !it.sole_class().is_some_and(&is_built_in)));
    // A place that any class may use can have served only one so far.
    let left_out = chosen.iter().filter(|&&it| !it).count().max(1);
    chosen.iter_mut().filter(|it| !**it).nth(luck % left_out).into_iter().for_each(|it| *it = true);
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn busy_places_of_other_built_in_classes_take_turns_and_wanted_ones_are_always_in() {
        let busy = |class| (0..1000).fold(Offspring(0), |seen, _| seen.with(class));
        let mut seen = [busy(16), busy(32), busy(4096), Offspring(0)];
        let chosen = |seen: &[_], window, luck| choose(seen, window, |class| class < 100, luck);
        assert_eq!(chosen(&seen, 1, 0), [true, false, true, true]);
        assert_eq!(chosen(&seen, 1, 1), [false, true, true, true]);
        seen[3] = Offspring::WANTED.with(16);
        assert_eq!(chosen(&seen, 1, 0), [false, false, false, true]);
        assert_eq!(chosen(&seen, 3, 0), [true, false, true, true]);
    }
}
