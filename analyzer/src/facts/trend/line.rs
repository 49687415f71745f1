//! The rate of a rise, and a few samples of its history.

use crate::facts::growth::Curve;

/// How many values a trend's history has.
pub const TREND_POINTS: usize = 32;

#[derive(Clone, Debug, Default)]
pub struct TrendLine {
    pub bytes_per_second: f64,
    pub objects_per_second: f64,
    /// When the rise began, and its last checkpoint before any teardown.
    pub from: u64,
    pub to: u64,
    /// Whether teardown freed it, so that the group's total is that of `to`.
    pub freed: bool,
    /// Bytes or, for handles, objects, at even intervals from the start of the process to `to`.
    pub history: [u64; TREND_POINTS],
}

impl TrendLine {
    pub fn sample(curve: &Curve, to: u64) -> [u64; TREND_POINTS] {
        std::array::from_fn(|index| {
            curve.at((u128::from(to) * (index as u128 + 1) / TREND_POINTS as u128) as u64)
        })
    }

    pub fn sum<'a>(trends: impl IntoIterator<Item = &'a TrendLine>) -> Option<TrendLine> {
        let mut trends = trends.into_iter();
        let mut sum = trends.next()?.clone();
        trends.for_each(|trend| sum.add(trend));
        Some(sum)
    }

    /// Makes it the trend of its own total and another's.
    pub fn add(&mut self, other: &TrendLine) {
        self.bytes_per_second += other.bytes_per_second;
        self.objects_per_second += other.objects_per_second;
        (self.from, self.to) = (self.from.min(other.from), self.to.max(other.to));
        self.freed |= other.freed;
        for (sum, value) in self.history.iter_mut().zip(other.history) {
            *sum = sum.saturating_add(value);
        }
    }
}
