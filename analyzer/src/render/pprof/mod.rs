//! A gzipped pprof profile, with a sample for each group at the end and at each peak.

mod proto;

use std::io::{self, BufWriter, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use foldhash::HashMap;
use gpuleak_format::Memory;
use prost::Message;

use super::words::printable;
use super::{Input, frames, peaks};
use crate::report::{Group, Peak, Process, memory_name};
use crate::symbolize::stacks::{Frame, PlaceId, Stacks};
use crate::util::total::Total;
use proto::{Function, Label, Line, Location, Mapping, Profile, Sample, ValueType};

/// In the order of [`values`]. A reader that ignores the default takes the last.
const TYPES: [(&str, &str); 7] = [
    ("inuse_objects", "count"),
    ("inuse_space", "bytes"),
    ("handle_cost", "bytes"),
    ("peak_space", "bytes"),
    ("pool_peak_space", "bytes"),
    ("leaked_objects", "count"),
    ("leaked_space", "bytes"),
];
const MAPPING: u64 = 1;

fn values(group: &Group) -> Vec<i64> {
    let total = group.counted();
    let leaked = if group.verdict.is_leak() { total } else { Default::default() };
    [total.objects, total.bytes, group.cost.unwrap_or(0), 0, 0, leaked.objects, leaked.bytes]
        .map(signed)
        .into()
}

/// A pool's blocks are in the peak of their kind of memory too, so its own peak has a type of its own.
fn peak_values(peak: &Peak, Total { bytes, .. }: Total) -> Vec<i64> {
    let [of_memory, of_pool] = if peak.scope.pool.is_none() { [bytes, 0] } else { [0, bytes] };
    [0, 0, 0, of_memory, of_pool, 0, 0].map(signed).into()
}

fn signed(figure: u64) -> i64 {
    figure.try_into().unwrap_or(i64::MAX)
}

pub fn write(input: &Input, out: &mut dyn Write) -> io::Result<()> {
    let Input { report, .. } = *input;
    let mut tables = Tables::new(&report.stacks);
    let mut out = BufWriter::new(GzEncoder::new(out, Compression::fast()));
    // All samples of a framework's trace would take gigabytes at once.
    for process in &report.processes {
        for group in &process.groups {
            let part = Profile { samples: vec![tables.sample(process, group, None)], ..Profile::default() };
            out.write_all(&part.encode_to_vec())?;
        }
        for peak in &process.peaks {
            let part = Profile { samples: tables.peak_samples(process, peak), ..Profile::default() };
            out.write_all(&part.encode_to_vec())?;
        }
    }
    let sample_types =
        TYPES.map(|(name, unit)| ValueType { name: tables.text(name), unit: tables.text(unit) }).into();
    let comments = [format!("gpuleak: {}", input.headline())].into_iter().chain(input.reasons());
    let comments = comments.chain(input.amount());
    let comments = comments.map(|comment| tables.text(&comment)).collect();
    let no_bytes = !report.findings.is_empty() && report.leaked().bytes == 0;
    let profile = Profile {
        sample_types,
        comments,
        default_sample_type: tables.text(if no_bytes { "leaked_objects" } else { "leaked_space" }),
        mappings: vec![tables.mapping(input.program())],
        time_nanos: report.subject().map_or(0, |main| signed(main.header.started)),
        ..tables.profile
    };
    out.write_all(&profile.encode_to_vec())?;
    out.into_inner()?.finish().map(drop)
}

/// The parts of a profile that samples refer to.
struct Tables<'a> {
    stacks: &'a Stacks,
    profile: Profile,
    texts: HashMap<String, i64>,
    functions: HashMap<(i64, i64), u64>,
    locations: HashMap<PlaceId, u64>,
}

impl<'a> Tables<'a> {
    fn new(stacks: &'a Stacks) -> Self {
        let (profile, texts, functions, locations) = Default::default();
        let mut tables = Tables { stacks, profile, texts, functions, locations };
        tables.text("");
        tables
    }

    fn text(&mut self, text: &str) -> i64 {
        self.texts.get(text).copied().unwrap_or_else(|| {
            let index = self.profile.strings.len() as i64;
            self.profile.strings.push(printable(text).into());
            self.texts.insert(text.into(), index);
            index
        })
    }

    /// One that says that all is named, so that pprof looks for no binary.
    fn mapping(&mut self, program: &str) -> Mapping {
        Mapping {
            id: MAPPING,
            start: 0,
            limit: u64::MAX,
            file: self.text(program),
            has_functions: true,
            has_files: true,
            has_lines: true,
            has_inlined_frames: true,
        }
    }

    /// `peak` is the one that the group is of, if any.
    fn sample(&mut self, process: &Process, group: &Group, peak: Option<&Peak>) -> Sample {
        let variable = process.variable(group).map(super::holders::container);
        let own = [
            ("verdict", peak.is_none().then_some(group.verdict.name())),
            ("api", group.api.as_deref()),
            ("pool", group.pool.as_deref()),
            ("held_by", variable.as_deref()),
        ];
        let labels = self.labels(process, group.memory, group.device, &own);
        let places = self.stacks.places(frames::caller(self.stacks, group.location));
        let mut locations: Vec<u64> = places.map(|place| self.location(place)).collect();
        if locations.is_empty() {
            locations.push(self.stand_in("[no frames]"));
        }
        let values = peak.map_or_else(|| values(group), |peak| peak_values(peak, group.total));
        Sample { locations, values, labels }
    }

    fn peak_samples(&mut self, process: &Process, peak: &Peak) -> Vec<Sample> {
        let mut samples: Vec<_> =
            peak.groups.iter().map(|group| self.sample(process, group, Some(peak))).collect();
        samples.extend(peaks::without_stack(peak).map(|(name, total)| Sample {
            locations: vec![self.stand_in(&name)],
            values: peak_values(peak, total),
            labels: self.labels(
                process,
                peak.scope.memory,
                peak.scope.device,
                &[("pool", peak.scope.pool.as_deref())],
            ),
        }));
        samples
    }

    fn labels(
        &mut self,
        process: &Process,
        memory: Memory,
        device: Option<u16>,
        others: &[(&str, Option<&str>)],
    ) -> Vec<Label> {
        let device = device.map(|device| device.to_string());
        let (label, rank) = (process.label(), process.rank().map(|rank| rank.to_string()));
        let common = [
            ("memory", Some(memory_name(memory))),
            ("device", device.as_deref()),
            ("process", Some(&label)),
            ("rank", rank.as_deref()),
        ];
        let labels = others.iter().chain(&common).filter_map(|&(key, text)| Some((key, text?)));
        labels.map(|(key, text)| Label { key: self.text(key), text: self.text(text) }).collect()
    }

    /// A location for a sample that has no frames.
    fn stand_in(&mut self, name: &str) -> u64 {
        let function = self.function(name, "");
        self.add_location(vec![Line { function, line: 0 }])
    }

    fn location(&mut self, place: PlaceId) -> u64 {
        self.locations.get(&place).copied().unwrap_or_else(|| {
            let lines = self.stacks.frames_at(place).map(|frame| self.line(&frame)).collect();
            let id = self.add_location(lines);
            self.locations.insert(place, id);
            id
        })
    }

    fn add_location(&mut self, lines: Vec<Line>) -> u64 {
        let id = self.profile.locations.len() as u64 + 1;
        self.profile.locations.push(Location { id, mapping: MAPPING, lines });
        id
    }

    fn line(&mut self, frame: &Frame) -> Line {
        let mut name = frames::function(frame);
        // pprof merges functions by name, and every script has a `<module>`.
        if let Some(file) =
            frame.source.filter(|_| frame.place.python).and_then(|path| path.rsplit('/').next())
        {
            name += &format!(" ({file})");
        }
        let function = self.function(&name, frame.source.unwrap_or_default());
        Line { function, line: frame.line.map_or(0, i64::from) }
    }

    fn function(&mut self, name: &str, file: &str) -> u64 {
        let (name, file) = (self.text(name), self.text(file));
        *self.functions.entry((name, file)).or_insert_with(|| {
            let id = self.profile.functions.len() as u64 + 1;
            self.profile.functions.push(Function { id, name, file });
            id
        })
    }
}
