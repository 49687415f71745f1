//! One site's history, in a space that doesn't depend on the length of the run.

use crate::store::arena::Zeroed;
use crate::store::flag::Flagged;
use crate::trace::{Live, Trace};
use gpuleak_format::{Amount, Point, SERIES_POINTS, Series, TALLY_SITES, Tag};
use zerocopy::IntoBytes;

/// Most sites change once or twice. A series costs as much as 80 samples, so it comes after these.
const SAMPLES: u32 = 8;

pub type Page = Flagged<[Past; TALLY_SITES]>;

// SAFETY: a flag that is down, over zeroed values.
unsafe impl<T: Zeroed> Zeroed for Flagged<T> {}

pub struct Past {
    bytes: u64,
    objects: u64,
    samples: u32,
    series: Option<Live<Series>>,
}

// SAFETY: integers, and a pointer that may be null.
unsafe impl Zeroed for Past {}

pub enum Change {
    None,
    /// The caller has to write it as a sample.
    Sample,
    Written,
}

impl Past {
    pub fn update(&mut self, trace: &Trace, time: u64, now: Amount) -> Option<Change> {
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
        // SAFETY: the series is reached only through this `Past`, which is borrowed mutably.
        push(
            unsafe { &mut *series.as_ptr() },
            Point { time, bytes: now.bytes, objects: now.objects, low: now.bytes },
        );
        Some(Change::Written)
    }
}

fn push(series: &mut Series, point: Point) {
    if (point.bytes, point.objects) >= (series.peak.bytes, series.peak.objects) {
        series.peak = point;
    }
    if series.length as usize >= SERIES_POINTS {
        let gap = |&index: &usize| match series.points.get(index - 1..index + 2) {
            Some([before, _, after]) => after.time.wrapping_sub(before.time),
            _ => u64::MAX,
        };
        let merged = (1..SERIES_POINTS - 1).min_by_key(gap).unwrap_or(1);
        if let Some(rest @ [_, _, ..]) = series.points.get_mut(merged..) {
            rest[1].low = rest[1].low.min(rest[0].low);
            rest.copy_within(1.., 0);
        }
        series.length = SERIES_POINTS as u32 - 1;
    }
    if let Some(place) = series.points.get_mut(series.length as usize) {
        *place = point;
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
        let mut series = Series::new_zeroed();
        for time in 1..=10_000 {
            let bytes = if time == 4321 { 1 << 30 } else { time + time % 7 * 1000 };
            push(&mut series, Point { time, bytes, objects: 1, low: bytes });
        }
        let points = &series.points[..series.length as usize];
        assert_eq!((points.len(), points[0].time, points[63].time), (SERIES_POINTS, 1, 10_000));
        assert!(points.windows(2).all(|pair| (1..400).contains(&(pair[1].time - pair[0].time))));
        assert!(points[1..60].iter().all(|point| point.low <= point.time));
        assert_eq!(series.peak.time, 4321);
    }
}
