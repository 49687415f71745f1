//! How a figure moves over a run.

use gpuleak_format::Memory;

use super::{Device, Group, Process};
use crate::growth::Curve;

/// How many values a trend's history has.
pub const TREND_POINTS: usize = 32;

#[derive(Clone, Debug, Default)]
pub struct Trend {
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

impl Trend {
    pub fn sample(curve: &Curve, to: u64) -> [u64; TREND_POINTS] {
        std::array::from_fn(|index| {
            curve.at((u128::from(to) * (index as u128 + 1) / TREND_POINTS as u128) as u64)
        })
    }

    pub fn sum<'a>(trends: impl IntoIterator<Item = &'a Trend>) -> Option<Trend> {
        let mut trends = trends.into_iter();
        let mut sum = trends.next()?.clone();
        trends.for_each(|trend| sum.add(trend));
        Some(sum)
    }

    /// Makes it the trend of its own total and another's.
    pub fn add(&mut self, other: &Trend) {
        self.bytes_per_second += other.bytes_per_second;
        self.objects_per_second += other.objects_per_second;
        (self.from, self.to) = (self.from.min(other.from), self.to.max(other.to));
        self.freed |= other.freed;
        for (sum, value) in self.history.iter_mut().zip(other.history) {
            *sum = sum.saturating_add(value);
        }
    }
}

impl Process {
    /// How long until the card is full, if these groups of this process go on as they do. Handles
    /// count by what they take on the card. With several cards, it is the first to fill.
    pub fn seconds_until_full(&self, groups: &[&Group]) -> Option<f64> {
        let until_full = |device: &Device| {
            let (mut rate, mut used) = (0.0, device.used.or(device.traced)?);
            for group in groups.iter().filter(|group| group.device.map(u32::from) == Some(device.ordinal)) {
                let Some(trend) = group.trend.as_ref().filter(|_| !group.view) else { continue };
                rate += match group.memory {
                    Memory::Device => trend.bytes_per_second,
                    Memory::Handle => {
                        trend.objects_per_second * group.weight() as f64 / group.total.objects.max(1) as f64
                    }
                    _ => continue,
                };
                // A reading from after teardown lacks what that freed, unless a pool kept it.
                if trend.freed && device.time > trend.to {
                    used = if group.pool.is_some() {
                        used.max(group.weight())
                    } else {
                        used.saturating_add(group.weight())
                    };
                }
            }
            (rate > 0.0).then_some(device.total?.saturating_sub(used) as f64 / rate)
        };
        self.devices.iter().filter_map(until_full).reduce(f64::min)
    }
}
