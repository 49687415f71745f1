//! Prints the histories of a program's own lines, from the traces of one run, for `scripts/histories`.
//!
//! It takes the folder, and the name of the program's executable or script. Times are in microseconds.

use std::collections::BTreeMap;
use std::error::Error;

use gpuleak_analyzer::facts::image::{Image, Source, Survey, count_childrens_work, gather};
use gpuleak_analyzer::facts::thresholds::{FEW_STEPS, Thresholds};
use gpuleak_analyzer::read::{History, read_trace, traces_in};
use gpuleak_analyzer::symbolize::stacks::{Frame, Stacks};
use gpuleak_analyzer::symbolize::{Options, Symbolizer};
use serde_json::{Value, json};

const MOST_SERIES: usize = 3;
/// What the series of a sum or of a clock is thinned to.
const MOST_POINTS: usize = 72;
const SMALL_OBJECT: u64 = 512;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, folder, name] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give a folder and a name".into());
    };
    let (mut stacks, symbolizer) = (Stacks::default(), Symbolizer::new(Options::default()));
    let mut images = Vec::new();
    for path in traces_in(folder.as_ref())? {
        let trace = read_trace(&path).map_err(|error| error.to_string())?;
        images.push(gather(path, &trace, Survey::of(&trace), &mut stacks, &symbolizer));
    }
    images.sort_by_key(|image| image.header.started);
    count_childrens_work(&mut images);
    let processes: Vec<Value> = images.iter().filter_map(|image| process(image, &stacks, name)).collect();
    println!("{}", json!(processes));
    Ok(())
}

fn process(image: &Image, stacks: &Stacks, name: &str) -> Option<Value> {
    let is_own = |frame: Frame| {
        frame.source.or(frame.file.map(|file| file.path.as_str())).is_some_and(|path| path.ends_with(name))
    };
    let is_import = |frame: Frame| frame.source.is_some_and(|path| path.starts_with("<frozen importlib"));
    let mut lines = BTreeMap::<_, Vec<&Source>>::new();
    for source in image.sources.iter().filter(|source| !stacks.frames(source.call.stack.node).any(is_import))
    {
        let mut places = stacks.places(source.call.stack.node);
        if let Some(line) = places.find(|&place| stacks.frames_at(place).any(is_own)) {
            lines.entry((stacks.place(line).python, line.index())).or_default().push(source);
        }
    }
    let mut all: Vec<(bool, bool, History)> = Vec::new();
    for ((python, _), sources) in lines {
        // Stacks that each have a block or two show nothing alone.
        let (single, thin): (Vec<_>, Vec<_>) =
            sources.into_iter().partition(|source| source.history.points().len() >= FEW_STEPS);
        all.extend(single.into_iter().map(|source| (python, false, source.history.clone())));
        all.push((python, true, History::sum(thin.into_iter().map(|source| &source.history))));
    }
    all.retain(|(.., history)| {
        history.points().len() >= FEW_STEPS
            && history.peak().is_some_and(|peak| peak.bytes >= Thresholds::BYTES)
    });
    all.sort_by_key(|(.., history)| std::cmp::Reverse(history.peak().map(|peak| peak.bytes)));
    all.truncate(MOST_SERIES);

    let timeline = &image.timeline;
    let points = |history| thinned(History::points(history));
    let mut times: Vec<u64> =
        all.iter().flat_map(|(.., history)| points(history)).map(|point| point.time).collect();
    times.extend(timeline.end_of_work.into_iter().chain([timeline.end]));
    times.sort_unstable();
    times.dedup();
    let series = all.iter().map(|(python, mixed, history)| {
        let is_small =
            history.peak().is_some_and(|peak| peak.objects <= 2 || peak.bytes / peak.objects <= SMALL_OBJECT);
        let points = points(history).map(|point| [point.time / 1000, point.bytes, point.objects, point.low]);
        json!({
            "least": if *python && is_small { 1 << 20 } else { Thresholds::BYTES },
            "mixed": mixed,
            "points": points.collect::<Vec<_>>(),
        })
    });
    let last = &times[times.len().saturating_sub(MOST_POINTS / 2)..];
    (!all.is_empty()).then(|| {
        json!({
            "end": timeline.end / 1000,
            "end_of_work": timeline.end_of_work.map(|time| time / 1000),
            "exited": timeline.exited,
            "clock": times.iter().map(|&time| [time / 1000, timeline.clock.work(time) / 1000]).collect::<Vec<_>>(),
            "total": last.iter().map(|&time| [time / 1000, timeline.total.at(time)]).collect::<Vec<_>>(),
            "series": series.collect::<Vec<_>>(),
        })
    })
}

/// Keeps the last.
fn thinned<T>(points: &[T]) -> impl Iterator<Item = &T> {
    points.iter().rev().step_by(points.len() / (MOST_POINTS + 2) + 1).rev()
}
