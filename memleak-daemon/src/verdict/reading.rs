//! What one kind of evidence shows of a site, before anything is decided.

use crate::model::heap::{Heap, Type};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sign {
    /// It has grown steadily, up to now, and kept what it gained.
    Piles,
    /// It grows, but too briefly, too unevenly or ever more slowly.
    Wavers,
    /// It was seen well enough, and does not grow.
    Rests,
    #[default]
    Unseen,
}

/// In bytes a second.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rate {
    pub value: f64,
    /// Half the width of its 95% interval.
    pub uncertainty: Option<f64>,
    /// The truth may be any amount above it.
    pub at_least: bool,
}

impl Rate {
    pub fn within(value: f64, uncertainty: f64) -> Self {
        Self { value, uncertainty: Some(uncertainty), at_least: false }
    }

    pub fn at_least(value: f64) -> Self {
        Self { value, uncertainty: None, at_least: true }
    }

    pub fn of(kind: &Type) -> Self {
        let (value, uncertainty) =
            (kind.growth_bytes_per_second, kind.growth_uncertainty_bytes_per_second);
        Self { value, uncertainty, at_least: kind.growth_is_lower_bound }
    }

    /// Of all the types together but those that leak.
    pub fn of_the_rest(heap: &Heap) -> Self {
        Self {
            value: heap.overall_growth_bytes_per_second,
            uncertainty: heap.overall_growth_uncertainty_bytes_per_second,
            at_least: heap.overall_growth_is_lower_bound,
        }
    }

    /// The top of its interval, or its value if it has none.
    pub fn high(self) -> f64 {
        self.value + self.uncertainty.unwrap_or(0.0)
    }

    /// Whether it can be told from zero.
    pub fn is_positive(self) -> bool {
        self.value > self.uncertainty.unwrap_or(0.0)
    }
}

/// A reason not to take a sign at its word, with a clause that says why.
#[derive(Clone, Debug)]
pub enum Doubt {
    /// What looks like a leak may be something else.
    Growth(String),
    /// What looks like rest may hide a leak.
    Rest(String),
    /// Too little lies behind the sign to go by it, unless it is steady growth.
    Sight(String),
}

#[derive(Clone, Debug, Default)]
pub struct Reading {
    pub sign: Sign,
    pub reason: String,
    pub rate: Rate,
    /// When the growth, or the rest, began that the sign stands on.
    pub since: f64,
    /// The first that bears on the sign counts.
    pub doubts: Vec<Doubt>,
}

impl Reading {
    pub fn new(sign: Sign, reason: impl Into<String>) -> Self {
        Self { sign, reason: reason.into(), ..Self::default() }
    }

    pub fn grows(&self) -> bool {
        matches!(self.sign, Sign::Piles | Sign::Wavers)
    }

    /// Whether it shows a leak, with nothing against that so far.
    pub fn is_firm(&self) -> bool {
        self.sign == Sign::Piles && !self.doubts.iter().any(|it| matches!(it, Doubt::Growth(_)))
    }
}
