//! A gzipped pprof profile, with a sample for each group.

mod proto;

use std::io::{self, BufWriter, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use foldhash::HashMap;
use prost::Message;

use super::words::printable;
use super::{Input, frames};
use crate::report::{Group, Process, memory_name};
use crate::symbolize::stacks::{Frame, PlaceId, Stacks};
use proto::{Function, Label, Line, Location, Mapping, Profile, Sample, ValueType};

/// In the order of [`values`]. A reader that ignores the default takes the last.
const TYPES: [(&str, &str); 5] = [
    ("inuse_objects", "count"),
    ("inuse_space", "bytes"),
    ("handle_cost", "bytes"),
    ("leaked_objects", "count"),
    ("leaked_space", "bytes"),
];
const MAPPING: u64 = 1;

fn values(group: &Group) -> Vec<i64> {
    let total = group.counted();
    let leaked = if group.verdict.is_leak() { total } else { Default::default() };
    [total.objects, total.bytes, group.cost.unwrap_or(0), leaked.objects, leaked.bytes].map(signed).into()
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
            let part = Profile { samples: vec![tables.sample(process, group)], ..Profile::default() };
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

    fn sample(&mut self, process: &Process, group: &Group) -> Sample {
        let device = group.device.map(|device| device.to_string());
        let (label, rank) = (process.label(), process.rank().map(|rank| rank.to_string()));
        let variable = process.variable(group).map(super::holders::container);
        let labels = [
            ("verdict", Some(group.verdict.name())),
            ("memory", Some(memory_name(group.memory))),
            ("api", group.api.as_deref()),
            ("pool", group.pool.as_deref()),
            ("device", device.as_deref()),
            ("process", Some(&label)),
            ("rank", rank.as_deref()),
            ("held_by", variable.as_deref()),
        ];
        let labels = labels.into_iter().filter_map(|(key, text)| Some((key, text?)));
        let labels = labels.map(|(key, text)| Label { key: self.text(key), text: self.text(text) }).collect();
        let places = self.stacks.places(frames::caller(self.stacks, group.location));
        let mut locations: Vec<u64> = places.map(|place| self.location(place)).collect();
        if locations.is_empty() {
            let function = self.function("[no frames]", "");
            locations.push(self.add_location(vec![Line { function, line: 0 }]));
        }
        Sample { locations, values: values(group), labels }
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
