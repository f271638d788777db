//! Summing up repeated measurements.

use std::fmt;

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// A mean, and half of its 95% confidence interval.
#[derive(Clone, Copy)]
pub struct Mean {
    pub value: f64,
    pub margin: f64,
}

impl Mean {
    /// Takes two or more values.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        /// Student's t by degrees of freedom, from 1. For more, the last errs on the wide side.
        const T: [f64; 12] =
            [12.71, 4.3, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23, 2.2, 2.18];
        let values: Vec<_> = values.into_iter().collect();
        let count = values.len() as f64;
        let value = values.iter().sum::<f64>() / count;
        let variance =
            values.iter().map(|each| (each - value).powi(2)).sum::<f64>() / (count - 1.0);
        Self { value, margin: T[(values.len() - 2).min(T.len() - 1)] * (variance / count).sqrt() }
    }

    /// Whether the mean is at most `limit`, where the noise allows an answer.
    pub fn against(self, limit: f64) -> &'static str {
        if (self.value - limit).abs() < self.margin {
            "within noise"
        } else {
            super::goal(self.value <= limit)
        }
    }
}

impl fmt::Display for Mean {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = out.precision().unwrap_or(1);
        write!(out, "{:.digits$} ± {:.digits$}", self.value, self.margin)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_goal_is_judged_only_outside_the_interval() {
        let mean = Mean::of([1.0, 2.0, 3.0, 4.0, 5.0]);
        assert_eq!(format!("{mean:.2}"), "3.00 ± 1.97");
        let verdicts = [1.0, 2.0, 4.0, 5.0].map(|limit| mean.against(limit));
        assert_eq!(verdicts, ["**missed**", "within noise", "within noise", "met"]);
    }

    #[test]
    fn medians_of_odd_and_even_counts() {
        assert_eq!((median([9.0, 1.0, 2.0]), median([9.0, 1.0, 2.0, 4.0])), (2.0, 3.0));
    }
}
