//! One site's history, in a space that doesn't depend on the length of the run.

use super::rising::Level;
use crate::store::arena::{SPARSE, Zeroed};
use crate::sys::try_lock::TryLock;
use crate::trace::{Live, Trace};
use gpuleak_format::{Amount, Point, SERIES_POINTS, Series, Site, TALLY_SITES, Tag, Tick};
use zerocopy::IntoBytes;

/// Most sites change once or twice. A series costs as much as 80 samples, so it comes after these.
const SAMPLES: u32 = 8;

pub type Page = TryLock<Pasts>;

// SAFETY: an open lock, over zeroed values.
unsafe impl<T: Zeroed> Zeroed for TryLock<T> {}

/// Those of a range of sites.
pub struct Pasts {
    brief: [Brief; TALLY_SITES],
    whole: Option<&'static mut [Option<&'static mut Past>; TALLY_SITES]>,
}

// SAFETY: integers, and a pointer that may be null.
unsafe impl Zeroed for Pasts {}

/// The past of a site that is small and has changed at most twice, as nearly all of an import's have.
#[derive(Clone, Copy)]
struct Brief {
    bytes: u16,
    objects: u8,
    samples: u8,
}

impl Brief {
    const MOST_SAMPLES: u32 = 2;

    fn of(past: &Past) -> Option<Brief> {
        let samples = Some(past.samples).filter(|&samples| samples <= Brief::MOST_SAMPLES)? as u8;
        Some(Brief { bytes: past.bytes.try_into().ok()?, objects: past.objects.try_into().ok()?, samples })
    }
}

impl Pasts {
    /// Has `update` see the past of a site, unless its total is still `now`.
    #[inline(always)]
    pub fn if_changed(
        &mut self,
        now: Amount,
        site: Option<&Site>,
        update: impl FnOnce(&mut Past) -> Option<Change>,
    ) -> Option<Change> {
        let index = now.site as usize % TALLY_SITES;
        if let Some(past) = self.whole.as_mut().and_then(|whole| whole[index].as_deref_mut()) {
            return if (past.bytes, past.objects) == (now.bytes, now.objects) {
                Some(Change::None)
            } else {
                update(past)
            };
        }
        let Brief { bytes, objects, samples } = self.brief[index];
        let before = Amount { bytes: bytes.into(), objects: objects.into(), ..now };
        if before == now {
            return Some(Change::None);
        }
        let level = site.map_or_else(Level::default, |site| Level::after(site, before, samples));
        let mut past = Past {
            bytes: before.bytes,
            objects: before.objects,
            samples: samples.into(),
            level,
            series: None,
            works: None,
        };
        let change = update(&mut past)?;
        match Brief::of(&past) {
            Some(brief) => self.brief[index] = brief,
            None => {
                self.whole = self.whole.take().or_else(|| SPARSE.put([const { None }; _]));
                self.whole.as_mut()?[index] = Some(SPARSE.put(past)?);
            }
        }
        Some(change)
    }
}

pub struct Past {
    bytes: u64,
    objects: u64,
    samples: u32,
    pub level: Level,
    series: Option<Live<Series>>,
    /// The work at each point of the series.
    works: Option<&'static mut [u64; SERIES_POINTS]>,
}

pub enum Change {
    None,
    /// The caller has to write it as a sample.
    Sample,
    Written,
}

impl Past {
    pub fn update(&mut self, trace: &Trace, tick: Tick, now: Amount) -> Option<Change> {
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
        // Whoever sees the length finds the point.
        core::sync::atomic::fence(core::sync::atomic::Ordering::Release);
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
