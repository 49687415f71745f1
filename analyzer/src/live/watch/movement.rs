//! How fast each site has grown over the latest readings.

use std::collections::VecDeque;
use std::time::Instant;

use foldhash::HashMap;

use crate::util::total::Total;

const READINGS: usize = 10;

#[derive(Default)]
pub struct Movement {
    /// Of the readings, oldest first.
    times: VecDeque<Instant>,
    /// Sorted by site.
    latest: Vec<(u32, Total)>,
    /// The totals at the readings, latest last, of the few sites that changed among them.
    moving: HashMap<u32, [Total; READINGS]>,
}

/// What is gained in a second.
#[derive(Clone, Copy, Default)]
pub struct Rate {
    pub bytes: f64,
    pub objects: f64,
}

impl std::ops::AddAssign for Rate {
    fn add_assign(&mut self, other: Rate) {
        (self.bytes, self.objects) = (self.bytes + other.bytes, self.objects + other.objects);
    }
}

impl Movement {
    /// `totals` are sorted by site.
    pub fn add(&mut self, time: Instant, totals: Vec<(u32, Total)>) {
        let old = std::mem::replace(&mut self.latest, totals);
        if !self.times.is_empty() {
            let (mut before, mut after) = (old.iter().peekable(), self.latest.iter().peekable());
            while let Some(site) =
                [before.peek(), after.peek()].into_iter().flatten().map(|each| each.0).min()
            {
                let [was, is] = [&mut before, &mut after].map(|side| {
                    side.next_if(|each| each.0 == site).map_or_else(Total::default, |each| each.1)
                });
                if was != is {
                    self.moving.entry(site).or_insert([was; READINGS]);
                }
            }
        }
        self.moving.retain(|site, totals| {
            let now = self.latest.binary_search_by_key(site, |each| each.0).map(|index| self.latest[index].1);
            totals.rotate_left(1);
            totals[READINGS - 1] = now.unwrap_or_default();
            totals.iter().any(|total| *total != totals[0])
        });
        self.times.push_back(time);
        self.times.drain(..self.times.len().saturating_sub(READINGS));
    }

    pub fn latest(&self) -> &[(u32, Total)] {
        &self.latest
    }

    /// The sites that rose, with their totals. A rise is from the lowest point in the first half of the
    /// readings to the lowest in the second, so what is taken and given back at each step is none.
    pub fn rising(&self) -> impl Iterator<Item = (u32, Total, Rate)> {
        let (count, half) = (self.times.len(), self.times.len() / 2);
        self.moving.iter().filter_map(move |(&site, totals)| {
            let seconds = (self.times[half] - self.times[0]).as_secs_f64().max(1e-6);
            let (earlier, later) = totals[READINGS - count..].split_at(half);
            let rise = |figure: fn(&Total) -> u64| {
                let low = |totals: &[Total]| totals.iter().map(figure).min().unwrap_or(0);
                low(later).saturating_sub(low(earlier)) as f64 / seconds
            };
            let rate = Rate { bytes: rise(|total| total.bytes), objects: rise(|total| total.objects) };
            (rate.bytes > 0.0 || rate.objects > 0.0).then_some((site, totals[READINGS - 1], rate))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_a_rise_that_lasts_has_a_rate() {
        let (mut movement, start) = (Movement::default(), Instant::now());
        for second in 0..25 {
            let sizes = [(1, 1000 * second), (2, second % 3 * 9000), (3, 77), (4, 500 * second.min(8))];
            let totals = sizes.into_iter().filter(|each| each.1 != 0);
            let totals = totals.map(|(site, bytes)| (site, Total { bytes, objects: 1 }));
            movement.add(start + Duration::from_secs(second), totals.collect());
        }
        let rising: Vec<_> =
            movement.rising().map(|(site, now, rate)| (site, now.bytes, rate.bytes)).collect();
        assert_eq!(rising, [(1, 24_000, 1000.0)]);
    }
}
