//! What makes blocks one type.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use crate::{model::Language, target::Family};

/// Up to here each size is a type. Beyond it, so is each eighth of a doubling.
const EXACT: u64 = 1 << 10;
/// All larger blocks are one type, so that a buffer which keeps growing stays in it.
const HUGE: u64 = 1 << 20;
/// How many classes of size there are.
pub const SIZES: usize = size_class(u64::MAX) + 1;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// Of any size: glibc, for one, sometimes hands out a larger chunk than was asked for.
    Class(Arc<str>),
    /// A runtime's class, whichever allocators its objects are from.
    Object(Language, Arc<str>),
    /// A result of `size_class`.
    Size(usize),
}

impl Shape {
    /// The same in every census and every run.
    pub fn id(&self, family: Family) -> u64 {
        let text = match self {
            Self::Class(name) => format!("{} class {name}", family.name()),
            Self::Object(language, name) => format!("{language} object {name}"),
            Self::Size(class) => format!("{} size {class}", family.name()),
        };
        xxh3_64(text.as_bytes())
    }
}

#[inline]
pub const fn size_class(footprint: u64) -> usize {
    if footprint <= EXACT {
        return footprint.div_ceil(8) as usize;
    }
    let below = if footprint > HUGE { HUGE } else { footprint - 1 };
    let (doubling, eighth) = (below.ilog2() - EXACT.ilog2(), below >> (below.ilog2() - 3) & 7);
    (EXACT / 8 + 1 + doubling as u64 * 8 + eighth) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_of_size_ascend_without_a_gap() {
        let classes: Vec<_> = (0..=2 * HUGE).step_by(8).map(size_class).collect();
        assert!(classes.windows(2).all(|pair| pair[1] - pair[0] <= 1));
        assert_eq!((classes[0], classes[classes.len() - 1]), (0, SIZES - 1));
        assert_ne!(size_class(HUGE), size_class(HUGE + 8));
        assert_eq!(size_class(4096), size_class(3900));
    }
}
