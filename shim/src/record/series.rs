//! One site's history, in a space that doesn't depend on the length of the run.

use crate::store::arena::{SPARSE, Zeroed};
use crate::sys::try_lock::TryLock;
use crate::trace::{Live, Trace};
use gpuleak_format::{Amount, Point, SERIES_POINTS, Series, TALLY_SITES, Tag, Tick};
use zerocopy::IntoBytes;

/// Most sites change once or twice. A series costs as much as 80 samples, so it comes after these.
const SAMPLES: u32 = 8;

pub type Page = TryLock<[Past; TALLY_SITES]>;

// SAFETY: an open lock, over zeroed values.
unsafe impl<T: Zeroed> Zeroed for TryLock<T> {}

pub struct Past {
    bytes: u64,
    objects: u64,
    samples: u32,
    pub level: super::rising::Level,
    series: Option<Live<Series>>,
    /// The work at each point of the series.
    works: Option<&'static mut [u64; SERIES_POINTS]>,
}

// SAFETY: integers, and pointers that may be null.
unsafe impl Zeroed for Past {}

pub enum Change {
    None,
    /// The caller has to write it as a sample.
    Sample,
    Written,
}

impl Past {
    pub fn update(&mut self, trace: &Trace, tick: Tick, now: Amount) -> Option<Change> {
        if (self.bytes, self.objects) == (now.bytes, now.objects) {
            return Some(Change::None);
        }
        (self.bytes, self.objects) = (now.bytes, now.objects);
        if self.samples < SAMPLES {
            self.samples += 1;
            return Some(Change::Sample);
        }
        let series = self.series.or_else(|| trace.append_live(Tag::Series, (now.site as u32).as_bytes()))?;
        self.series = Some(series);
        if self.works.is_none() {
            self.works = SPARSE.put([0; _]);
        }
        let point = Point { time: tick.time, bytes: now.bytes, objects: now.objects, low: now.bytes };
        // SAFETY: the series is reached only through this `Past`, which is borrowed mutably.
        push(unsafe { &mut *series.as_ptr() }, self.works.as_deref_mut()?, point, tick.work);
        Some(Change::Written)
    }
}

fn push(series: &mut Series, works: &mut [u64; SERIES_POINTS], point: Point, work: u64) {
    if (point.bytes, point.objects) >= (series.peak.bytes, series.peak.objects) {
        series.peak = point;
    }
    if series.length as usize >= SERIES_POINTS {
        let gap = |&index: &usize| match works.get(index - 1..index + 2) {
            Some([before, _, after]) => after.wrapping_sub(*before),
            _ => u64::MAX,
        };
        let merged = (1..SERIES_POINTS - 1).min_by_key(gap).unwrap_or(1);
        if let Some(rest @ [_, _, ..]) = series.points.get_mut(merged..) {
            rest[1].low = rest[1].low.min(rest[0].low);
            rest.copy_within(1.., 0);
        }
        if let Some(rest @ [_, ..]) = works.get_mut(merged..) {
            rest.copy_within(1.., 0);
        }
        series.length = SERIES_POINTS as u32 - 1;
    }
    if let Some(places) = series.points.iter_mut().zip(works).nth(series.length as usize) {
        (*places.0, *places.1) = (point, work);
        core::sync::atomic::compiler_fence(core::sync::atomic::Ordering::Release);
        series.length += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use zerocopy::FromZeros;

    #[test]
    fn a_long_run_keeps_an_even_spread_its_floor_and_its_peak() {
        let (mut series, mut works) = (Series::new_zeroed(), [0; _]);
        for time in 1..=10_000 {
            let bytes = if time == 4321 { 1 << 30 } else { time + time % 7 * 1000 };
            push(&mut series, &mut works, Point { time, bytes, objects: 1, low: bytes }, time);
        }
        let points = &series.points[..series.length as usize];
        assert_eq!((points.len(), points[0].time, points[63].time), (SERIES_POINTS, 1, 10_000));
        assert!(points.windows(2).all(|pair| (1..400).contains(&(pair[1].time - pair[0].time))));
        assert!(points[1..60].iter().all(|point| point.low <= point.time));
        assert_eq!(series.peak.time, 4321);
    }
}
