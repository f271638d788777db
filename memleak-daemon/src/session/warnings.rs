//! A session's warnings, bounded so that a flood of one kind leaves room for the others.

use std::collections::HashSet;

use xxhash_rust::xxh3::xxh3_64;

const MOST: usize = 32;
const MOST_COUNTED: usize = 1000;
/// Warnings are of a kind if they begin with the same two words.
const MOST_OF_A_KIND: usize = 4;

#[derive(Default)]
pub(super) struct Warnings {
    kept: Vec<String>,
    /// Their hashes, since some recur.
    left_out: HashSet<u64>,
}

impl Warnings {
    pub fn add(&mut self, warning: String) {
        let alike = |kept: &&String| kept.split(' ').take(2).eq(warning.split(' ').take(2));
        if self.kept.contains(&warning) {
            return;
        }
        if self.kept.len() < MOST && self.kept.iter().filter(alike).count() < MOST_OF_A_KIND {
            self.kept.push(warning);
        } else if self.left_out.len() < MOST_COUNTED {
            self.left_out.insert(xxh3_64(warning.as_bytes()));
        }
    }

    pub fn list(&self) -> Vec<String> {
        let count = self.left_out.len();
        let more = (count > 0).then(|| format!("{count} more warnings like these are left out"));
        self.kept.iter().cloned().chain(more).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_one_kind_hides_no_other() {
        let mut warnings = Warnings::default();
        (0..100)
            .chain(0..100)
            .for_each(|pid| warnings.add(format!("a child was not followed: {pid}")));
        warnings.add("tracing stopped early".into());
        let last = ["tracing stopped early", "96 more warnings like these are left out"];
        assert_eq!(warnings.list()[MOST_OF_A_KIND..], last);
    }
}
