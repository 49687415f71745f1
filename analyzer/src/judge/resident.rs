//! Trends in the resident memory that the traced blocks don't explain.

use crate::facts::growth::{Curve, Rule};
use crate::facts::image::{Image, Reading, Readings};
use crate::facts::thresholds::LEAST_RESIDENT_GAIN;
use crate::facts::trend::resident_rise;
use crate::report::{Excess, Resident, TrendLine};

pub fn resident(image: &Image, rule: &Rule) -> Option<Resident> {
    let readings = &image.resident.all;
    let last = readings.iter().rfind(|reading| reading.time <= image.resident.time).or(readings.last())?;
    let difference = |reading: &Reading| i128::from(reading.resident) - i128::from(reading.traced);
    let lowest = readings.iter().map(difference).min()?;
    let (excess, rise) =
        resident_rise(image, rule, |reading| (difference(reading) - lowest).try_into().unwrap_or(u64::MAX));
    // The difference also rises while blocks are freed and `malloc` keeps their pages.
    let (_, of_all) = resident_rise(image, rule, |reading| reading.resident);
    let least = LEAST_RESIDENT_GAIN.max(rule.thresholds.bytes.unwrap_or(0));
    let rise = rise.filter(|rise| rise.gain.bytes >= least && of_all.is_some());
    let (inherited, copied) = inheritance(&image.resident, last);
    Some(Resident {
        bytes: last.resident,
        peak: readings.iter().map(|reading| reading.resident).max()?,
        traced: last.traced,
        malloc_free: image.resident.malloc_free,
        overhead: image.resident.overhead,
        measured_untouched: image.resident.untouched,
        inherited,
        copied,
        rise: rise.map(|rise| Excess {
            bytes_per_second: rise.per_second(rise.gain.bytes),
            history: TrendLine::sample(&Curve::of_bytes(&excess), rise.top),
        }),
    })
}

/// What was inherited and is still there, and the copies among that. A child that unmaps inherited memory
/// and allocates as much looks to the kernel as if it had copied it, but a scan has measured its own blocks.
fn inheritance(readings: &Readings, last: &Reading) -> (Option<u64>, Option<u64>) {
    let Readings { inherited, copied, untouched, .. } = *readings;
    let allocated = untouched.map_or(0, |untouched| last.traced.saturating_sub(untouched));
    let excess = inherited.unwrap_or(0).saturating_sub(last.resident.saturating_sub(allocated));
    let less = |bytes: u64| bytes.saturating_sub(excess.min(copied.unwrap_or(0)));
    (inherited.map(less), copied.map(less))
}
