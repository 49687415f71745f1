//! Where Python's arenas kept rising, finds the objects that filled them.
//!
//! An arena's history is exact, and outlasts its objects. So it can show a rise that their own
//! histories don't, since each has few samples or was freed as a function returned.

use gpuleak_format::Site;

use crate::facts::growth::Rise;
use crate::facts::image::Image;

/// Those of the `chosen` sources that rose early and late in the arenas' rise, and kept it to the end of that.
pub fn objects_in(image: &Image, chosen: &[usize], arenas: &[Rise]) -> Vec<(usize, Rise)> {
    let start = arenas.iter().map(|rise| rise.start).min();
    let Some((start, top)) = start.zip(arenas.iter().map(|rise| rise.top).max()) else { return Vec::new() };
    let rise = |&index: &usize| {
        let source = Some(&image.sources[index]).filter(|source| source.call.is(Site::PYTHON_OBJECT))?;
        let top = top.max(source.history.peak()?.time);
        let halfway = |from| image.timeline.clock.halfway(from, top);
        let times = [start, halfway(start), halfway(halfway(start)), top];
        let [first, middle, late, last] = times.map(|time| source.history.at(time));
        let is_kept = last.bytes >= source.history.peak()?.bytes / 4 * 3;
        let freed = source.history.at(u64::MAX).bytes < first.bytes.midpoint(last.bytes);
        (first.bytes < middle.bytes && late.bytes.max(middle.bytes) < last.bytes && is_kept)
            .then_some((index, Rise { start, top, gain: last.less(first), freed, outlasted: false }))
    };
    chosen.iter().filter_map(rise).collect()
}
