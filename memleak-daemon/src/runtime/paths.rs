//! Numbers the names of a collected heap's classes, and the paths to its objects.

use std::sync::Arc;

use rustc_hash::FxHashMap;

pub type Word = u32;
pub type PathId = u32;

/// Past these, new words are [`UNKNOWN`], and a path stays as it is.
const MOST_WORDS: usize = 1 << 18;
const MOST_PATHS: usize = 1 << 18;
const DEEPEST: usize = 12;

pub const UNKNOWN: Word = 0;
/// Anything inside a container.
pub const ITEM: Word = 1;
/// From a root that has no name, and from the threads' stacks.
pub const NO_PATH: PathId = 0;
pub const STACKS: PathId = 1;
/// Of the blocks that no live object has, and that a collection will free.
pub const GARBAGE: PathId = 2;

/// The numbers stay the same from census to census.
pub struct Paths {
    words: Vec<Arc<str>>,
    numbers: FxHashMap<Arc<str>, Word>,
    /// Each one's parent, and its last word.
    paths: Vec<(PathId, Word)>,
    extended: FxHashMap<(PathId, Word), PathId>,
}

impl Default for Paths {
    fn default() -> Self {
        let (words, numbers, extended) = Default::default();
        let mut own = Self { words, numbers, paths: vec![(NO_PATH, UNKNOWN)], extended };
        let [.., stacks, garbage] =
            ["?", "[...]", "<local variables>", "<garbage>"].map(|text| own.word(text));
        own.root(stacks);
        own.root(garbage);
        own
    }
}

impl Paths {
    pub fn word(&mut self, text: &str) -> Word {
        match self.numbers.get(text) {
            Some(&word) => word,
            None if self.words.len() >= MOST_WORDS => UNKNOWN,
            None => {
                let (word, text) = (self.words.len() as Word, Arc::<str>::from(text));
                self.words.push(text.clone());
                self.numbers.insert(text, word);
                word
            }
        }
    }

    pub fn text(&self, word: Word) -> &Arc<str> {
        &self.words[word as usize]
    }

    pub fn root(&mut self, word: Word) -> PathId {
        self.add(NO_PATH, word)
    }

    /// A path that comes back to a field is cut back to it, so a linked list has one.
    #[inline]
    pub fn extend(&mut self, path: PathId, word: Word) -> PathId {
        if path <= STACKS || self.paths[path as usize].1 == word {
            return path;
        }
        if let Some(&known) = self.extended.get(&(path, word)) {
            return known;
        }
        let repeats = |&it: &PathId| word != ITEM && self.paths[it as usize].1 == word;
        let earlier = self.ancestry(path).find(repeats);
        match earlier.or((self.ancestry(path).count() >= DEEPEST).then_some(path)) {
            Some(shorter) => shorter,
            None => self.add(path, word),
        }
    }

    fn add(&mut self, parent: PathId, word: Word) -> PathId {
        if self.paths.len() >= MOST_PATHS {
            return self.extended.get(&(parent, word)).copied().unwrap_or(parent);
        }
        *self.extended.entry((parent, word)).or_insert_with(|| {
            self.paths.push((parent, word));
            self.paths.len() as PathId - 1
        })
    }

    fn ancestry(&self, path: PathId) -> impl Iterator<Item = PathId> {
        let parent = |&path: &PathId| Some(self.paths[path as usize].0);
        std::iter::successors(Some(path), parent).take_while(|&path| path != NO_PATH)
    }

    /// Its words, from the root on.
    pub fn words(&self, path: PathId) -> Vec<&str> {
        let word = |path: PathId| &**self.text(self.paths[path as usize].1);
        let mut words = Vec::from_iter(self.ancestry(path).map(word));
        words.reverse();
        words
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_has_one_path_and_none_grows_without_end() {
        let mut paths = Paths::default();
        let [root, next, body] = ["App.head", ".next", ".body"].map(|text| paths.word(text));
        let root = paths.root(root);
        let steps = [next, ITEM, ITEM, next, next, body];
        let last = steps.into_iter().fold(root, |path, word| paths.extend(path, word));
        assert_eq!(paths.words(last).concat(), "App.head.next.body");
        let deep = (0..100).fold(root, |path, nth| {
            let word = paths.word(&format!(".f{nth}"));
            paths.extend(path, word)
        });
        assert_eq!(paths.words(deep).len(), DEEPEST);
        assert_eq!(paths.extend(NO_PATH, next), NO_PATH);
    }
}
