//! Looks for a trend in the resident memory that the trace doesn't explain. It gives no verdict.

use crate::gather::{Image, Reading};
use crate::growth::{Curve, Rule, Step, Thresholds};
use crate::report::{Excess, Resident, Trend};

/// Resident memory moves by pages, huge ones too, for many reasons.
const LEAST_GAIN: u64 = 4 << 20;

pub fn resident(image: &Image, thresholds: Thresholds) -> Option<Resident> {
    let readings = &image.resident.all;
    let last = readings.last()?;
    let curve = |value: &dyn Fn(&Reading) -> u64| {
        Curve::new(readings.iter().map(|reading| Step { time: reading.time, value: value(reading) }))
    };
    let difference = |reading: &Reading| i128::from(reading.resident) - i128::from(reading.traced);
    let lowest = readings.iter().map(difference).min()?;
    let excess = curve(&|reading| (difference(reading) - lowest).try_into().unwrap_or(u64::MAX));
    let resident = curve(&|reading| reading.resident);
    // The difference also rises while blocks are freed and `malloc` keeps their pages.
    let rise = Rule::new(thresholds, &image.timeline, 0)
        .judge(&excess, LEAST_GAIN.max(thresholds.bytes))
        .filter(|rise| resident.at(rise.top).saturating_sub(resident.at(rise.under_way)) >= LEAST_GAIN / 2);
    Some(Resident {
        bytes: last.resident,
        peak: readings.iter().map(|reading| reading.resident).max()?,
        traced: last.traced,
        malloc_free: image.resident.malloc_free,
        rise: rise.map(|rise| Excess {
            bytes_per_second: rise.per_second,
            history: Trend::sample(&excess, rise.top),
        }),
    })
}
