//! A session's warnings, bounded so that a flood of one kind leaves room for the others.

const MOST: usize = 32;
/// Warnings are of a kind if they begin with the same two words.
const MOST_OF_A_KIND: usize = 4;

#[derive(Default)]
pub(super) struct Warnings {
    kept: Vec<String>,
    left_out: u64,
}

impl Warnings {
    pub fn add(&mut self, warning: String) {
        let alike = |kept: &&String| kept.split(' ').take(2).eq(warning.split(' ').take(2));
        if self.kept.contains(&warning) {
            return;
        }
        if self.kept.len() < MOST && self.kept.iter().filter(alike).count() < MOST_OF_A_KIND {
            self.kept.push(warning);
        } else {
            self.left_out += 1;
        }
    }

    pub fn list(&self) -> Vec<String> {
        let count = self.left_out;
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
        (0..100).for_each(|pid| warnings.add(format!("a child was not followed: {pid}")));
        warnings.add("tracing stopped early".into());
        let last = ["tracing stopped early", "96 more warnings like these are left out"];
        assert_eq!(warnings.list()[MOST_OF_A_KIND..], last);
    }
}
