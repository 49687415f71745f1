//! Trends in the resident memory that the traced blocks don't explain.

use gpuleak_format::{Memory, Point};

use super::excuse::{Excuse, block_size};
use super::growing::{BRIEF, Growth};
use super::keeper::Keepers;
use super::traits::Code;
use super::trends::Trends;
use crate::gather::{Image, Reading};
use crate::growth::{Curve, Nature, Rise, Rule};
use crate::knowledge::Role;
use crate::read::History;
use crate::report::{Excess, Resident, Trend};
use crate::total::Total;

/// Resident memory moves by pages, huge ones too, for many reasons.
const LEAST_GAIN: u64 = 4 << 20;
/// A mapping of this size is some allocator's reserve, and so much more of it in use is growth.
const RESERVE: u64 = 64 << 20;

fn rise_of(image: &Image, rule: &Rule, value: impl Fn(&Reading) -> u64) -> (History, Option<Rise>) {
    let point = |reading: &Reading| Point {
        time: reading.time,
        bytes: value(reading),
        objects: 1,
        low: value(reading),
    };
    let history = History::new(image.resident.all.iter().map(point));
    let rise = rule.judge(&history, Nature::default());
    (history, rise)
}

pub fn resident(image: &Image, rule: &Rule) -> Option<Resident> {
    let readings = &image.resident.all;
    let last = readings.last()?;
    let difference = |reading: &Reading| i128::from(reading.resident) - i128::from(reading.traced);
    let lowest = readings.iter().map(difference).min()?;
    let (excess, rise) =
        rise_of(image, rule, |reading| (difference(reading) - lowest).try_into().unwrap_or(u64::MAX));
    // The difference also rises while blocks are freed and `malloc` keeps their pages.
    let (_, of_all) = rise_of(image, rule, |reading| reading.resident);
    let least = LEAST_GAIN.max(rule.thresholds.bytes.unwrap_or(0));
    let rise = rise.filter(|rise| rise.gain.bytes >= least && of_all.is_some());
    Some(Resident {
        bytes: last.resident,
        peak: readings.iter().map(|reading| reading.resident).max()?,
        traced: last.traced,
        malloc_free: image.resident.malloc_free,
        rise: rise.map(|rise| Excess {
            bytes_per_second: rise.per_second(rise.gain.bytes),
            history: Trend::sample(&Curve::of_bytes(&excess), rise.top),
        }),
    })
}

/// The reserve whose pages kept coming into use, by the index of its source. All else that is traced
/// counts as wholly resident, so what remains can lie only there.
pub fn filling_mapping(trends: &Trends, keepers: &Keepers) -> Option<(usize, Growth)> {
    let Trends { image, judgements, rule, .. } = *trends;
    let is_reserve = |&index: &usize| {
        let source = &image.sources[index];
        source.call.memory == Memory::Mapped
            && matches!(judgements[index].excuse, Excuse::None | Excuse::OneTime | Excuse::FirstUse)
            && !judgements[index].has_leaked(source)
            && block_size(source) >= RESERVE
    };
    let reserves: Vec<usize> = (0..image.sources.len()).filter(is_reserve).collect();
    let history = |index: &usize| &image.sources[*index].history;
    let reserved = History::sum(reserves.iter().map(history));
    let (used, rise) = rise_of(image, &rule, |reading| {
        let reserved = reserved.at(reading.time).bytes;
        reading.resident.saturating_sub(reading.traced.saturating_sub(reserved)).min(reserved)
    });
    // An import brings in the libraries' own data, which no hook sees.
    let imports_after = |time: u64| {
        let imported = image
            .sources
            .iter()
            .filter(|source| trends.contexts.of(source.call.stack.node).in_library_import);
        imported.filter_map(|source| source.history.points().first()).any(|point| point.time > time)
    };
    let rise = rise
        .filter(|rise| !imports_after(rise.start.midpoint(rise.top)) || rise.top - rise.start > 10 * BRIEF)?;
    let index = reserves.into_iter().max_by_key(|index| history(index).at(rise.top))?;
    let keeper = keepers.of(index, judgements[index].excuse, &rise);
    let total = Total { bytes: used.at(rise.top).bytes, objects: history(&index).at(rise.top).objects };
    // A free-threaded Python keeps all of its objects in one.
    let is_pythons = trends.contexts.of(image.sources[index].call.stack.node).owner
        == Some(Code::Known(Role::Interpreter));
    let least = if is_pythons { gpuleak_format::Resident::LARGE_RISE } else { RESERVE };
    (rise.gain.bytes >= least && keeper.leaks(rise.gain, &rule.thresholds, keepers.knowledge))
        .then(|| (index, Growth::new(total, &rise, &used)))
}
