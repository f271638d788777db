//! Shares a few places among growing processes, so that a fast one never waits behind a slow one. Pure.

/// To take a place, a process must grow this many times as fast as its holder. Rates wobble.
const OUTPACES: f64 = 1.25;

#[derive(Debug, PartialEq)]
pub struct Change<K> {
    /// Fastest first.
    pub enter: Vec<K>,
    pub leave: Vec<K>,
}

/// `free` places are left beside those of the `holders`. Each process comes with its rate.
pub fn share<K: Copy>(
    free: usize,
    mut holders: Vec<(K, f64)>,
    mut waiting: Vec<(K, f64)>,
) -> Change<K> {
    waiting.sort_by(|a, b| b.1.total_cmp(&a.1));
    holders.sort_by(|a, b| a.1.total_cmp(&b.1));
    let pairs = waiting.iter().skip(free).zip(&holders);
    let outpaced = pairs.take_while(|(new, old)| new.1 > OUTPACES * old.1.max(0.0));
    let leave = Vec::from_iter(outpaced.map(|(_, old)| old.0));
    Change { enter: waiting.iter().take(free + leave.len()).map(|it| it.0).collect(), leave }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fastest_take_the_free_places_and_then_those_of_the_much_slower() {
        let holders = vec![('a', 100.0), ('b', 10.0)];
        let waiting = vec![('x', 110.0), ('y', 500.0), ('z', 900.0)];
        let change = |free| share(free, holders.clone(), waiting.clone());
        assert_eq!(change(0), Change { enter: vec!['z', 'y'], leave: vec!['b', 'a'] });
        assert_eq!(change(1), Change { enter: vec!['z', 'y'], leave: vec!['b'] });
        assert_eq!(change(3), Change { enter: vec!['z', 'y', 'x'], leave: vec![] });
    }
}
