//! Picks the few of many that get their own series, and keeps the choice steady.

use std::{collections::HashMap, hash::Hash};

use crate::model::Verdict;

/// To take a place within a class, a newcomer must be this many times as heavy as its holder.
const HANDICAP: f64 = 2.0;
/// What is left of a holder's peak weight after each choice, so that a dip doesn't unseat it.
const FADE: f64 = 0.99;

pub struct Entry<K> {
    pub key: K,
    /// A lower class always goes first.
    pub class: u8,
    pub weight: f64,
}

impl<K> Entry<K> {
    /// Leaks by their speed, then the rest by their size. Suspects come and go too often to go first.
    pub fn by_verdict(key: K, verdict: Verdict, growth: f64, live_bytes: u64) -> Self {
        match verdict {
            Verdict::Leaking => Self { key, class: 0, weight: growth },
            _ => Self { key, class: 1, weight: live_bytes as f64 },
        }
    }
}

pub struct Podium<K> {
    /// Each holder's class and fading peak weight.
    holders: HashMap<K, (u8, f64)>,
}

impl<K> Default for Podium<K> {
    fn default() -> Self {
        Self { holders: HashMap::new() }
    }
}

impl<K: Clone + Eq + Hash> Podium<K> {
    pub fn choose<'a>(&mut self, entries: impl Iterator<Item = Entry<&'a K>>, places: usize)
    where
        K: 'a,
    {
        let rank = |Entry { key, class, weight }| match self.holders.get(key) {
            Some(&(was, peak)) => {
                let peak = if was == class { weight.max(peak * FADE) } else { weight };
                (class, peak * HANDICAP + 1.0, peak, key)
            }
            None => (class, weight, weight, key),
        };
        let mut ranked: Vec<(u8, f64, f64, &K)> = entries.map(rank).collect();
        ranked.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        ranked.truncate(places);
        self.holders =
            ranked.into_iter().map(|(class, _, peak, key)| (key.clone(), (class, peak))).collect();
    }

    pub fn holds(&self, key: &K) -> bool {
        self.holders.contains_key(key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(podium: &mut Podium<usize>, entries: &[(u8, f64)], places: usize) -> Vec<usize> {
        let keys: Vec<_> = (0..entries.len()).collect();
        let each = keys.iter().zip(entries);
        podium.choose(each.map(|(key, &(class, weight))| Entry { key, class, weight }), places);
        keys.into_iter().filter(|key| podium.holds(key)).collect()
    }

    #[test]
    fn noise_among_equals_changes_nothing() {
        let (mut podium, mut random) = (Podium::default(), fastrand::Rng::with_seed(1));
        let mut round = || {
            let entries: Vec<_> = (0..100).map(|_| (1, 700.0 + 600.0 * random.f64())).collect();
            choose(&mut podium, &entries, 10)
        };
        let first = round();
        assert_eq!(first.len(), 10);
        assert!((0..500).all(|_| round() == first));
    }

    #[test]
    fn a_graver_class_wins_at_once_and_an_emptied_holder_goes_in_time() {
        let mut podium = Podium::default();
        assert_eq!(choose(&mut podium, &[(1, 1e6), (1, 10.0)], 1), [0]);
        assert_eq!(choose(&mut podium, &[(1, 1e6), (0, 10.0)], 1), [1]);
        assert_eq!(choose(&mut podium, &[(1, 1e6), (1, 10.0)], 1), [0]);
        let rounds = (0..1000).take_while(|_| choose(&mut podium, &[(1, 0.0), (1, 1e6)], 1) == [0]);
        assert!((10..100).contains(&rounds.count()));
    }
}
