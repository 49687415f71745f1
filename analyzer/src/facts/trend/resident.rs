//! Growth that shows only in resident memory.

use gpuleak_format::{Memory, Point};

use super::Growth;
use super::limit::GrowthLimits;
use super::rises::Rises;
use crate::facts::growth::{Hints, Rise, Rule};
use crate::facts::image::{Image, Reading};
use crate::facts::owner::Origin;
use crate::facts::thresholds::{BRIEF_WORK, RESERVE_BYTES};
use crate::read::History;
use crate::util::total::Total;

/// The history of one `value` of the resident readings, and its growth.
pub fn resident_rise(image: &Image, rule: &Rule, value: impl Fn(&Reading) -> u64) -> (History, Option<Rise>) {
    let point = |reading: &Reading| Point {
        time: reading.time,
        bytes: value(reading),
        objects: 1,
        low: value(reading),
    };
    let history = History::new(image.resident.all.iter().map(point));
    let rise = rule.rise(&history, Hints { resident: true, ..Hints::default() });
    (history, rise)
}

/// The reserve whose pages kept coming into use, by the index of its source. All else that is traced
/// counts as wholly resident, so what remains can lie only there.
pub fn filling_mapping(rises: &Rises, limits: &GrowthLimits) -> Option<(usize, Growth)> {
    let Rises { image, ownerships, rule, .. } = *rises;
    let is_reserve = |&index: &usize| {
        let source = &image.sources[index];
        source.call.memory == Memory::Mapped
            && matches!(ownerships[index].origin, Origin::Program | Origin::OneTime | Origin::FirstUse)
            && ownerships[index].lost_by_program(source).is_empty()
            && source.block_size() >= RESERVE_BYTES
    };
    let reserves: Vec<usize> = (0..image.sources.len()).filter(is_reserve).collect();
    let history = |index: &usize| &image.sources[*index].history;
    let reserved = History::sum(reserves.iter().map(history));
    let (used, rise) = resident_rise(image, &rule, |reading| {
        let reserved = reserved.at(reading.time).bytes;
        reading.resident.saturating_sub(reading.traced.saturating_sub(reserved)).min(reserved)
    });
    // An import brings in the libraries' own data, which no hook sees.
    let imports_after = |time: u64| {
        let imported =
            image.sources.iter().filter(|source| rises.contexts.of(source.call.stack.node).in_library_import);
        imported.filter_map(|source| source.history.points().first()).any(|point| point.time > time)
    };
    let rise = rise.filter(|rise| {
        !imports_after(rise.start.midpoint(rise.top)) || rise.top - rise.start > 10 * BRIEF_WORK
    })?;
    let index = reserves.into_iter().max_by_key(|index| history(index).at(rise.top))?;
    let limit = limits.of(index, ownerships[index].origin, &rise);
    let total = Total { bytes: used.at(rise.top).bytes, objects: history(&index).at(rise.top).objects };
    // A free-threaded Python keeps all of its objects in one. Where they were recorded, they tell more.
    let is_pythons = rises.contexts.is_arena(&image.sources[index].call);
    (!is_pythons || !image.has_python_objects).then_some(())?;
    let least = if is_pythons { gpuleak_format::Resident::LARGE_RISE } else { RESERVE_BYTES };
    (rise.gain.bytes >= least && limit.is_reached(rise.gain, &rule.thresholds, limits.knowledge))
        .then(|| (index, Growth::new(total, &rise, &used)))
}
