//! The JSON report. It is written as it is made: with `--all` it can run to gigabytes.

mod exhaustion;
mod findings;
mod growth;
mod listed;
mod peaks;
mod ranks;

use std::borrow::Cow;
use std::io::{self, Write};

use foldhash::HashMap;
use gpuleak_format::Source;
use serde::Serialize;
use serde_json::{Value, json};

pub use listed::stacks;

use self::growth::seconds;
use super::{Input, compact};
use crate::read::padded_text;
use crate::render::words::is_unprintable;
use crate::report::{Device, Ended, Failure, Group, Location, Process, failure_name, memory_name};
use crate::symbolize::stacks::{Cut, PlaceId, Stacks};

const SCHEMA: u32 = 1;

pub fn write(input: &Input, out: &mut dyn Write) -> io::Result<()> {
    let Input { report, decision, all } = *input;
    let mut json = Writer { out, all, stacks: &report.stacks, frames: HashMap::default() };
    json.open(&json!({
        "schema": SCHEMA,
        "result": decision.outcome.name(),
        "reasons": decision.all_doubts,
        "notes": report.symbol_problems,
        "held": report.held(),
        "out_of_memory": decision.ran_out.is_some(),
        "ran_out": exhaustion::exhaustion(report, decision),
    }))?;
    json.list("findings", &report.findings, |json, each| json.value(&findings::finding(report, each)))?;
    json.list("jobs", &report.jobs, |json, job| json.value(&ranks::job(job)))?;
    json.list("suppressions", report.suppressed(), |json, (rule, total)| {
        json.value(&json!({
            "file": rule.file.to_string_lossy(),
            "line": rule.line,
            "name": rule.name,
            "bytes": total.bytes,
            "objects": total.objects,
        }))
    })?;
    json.list("processes", &report.processes, Writer::process)?;
    json.out.write_all(b"}\n")
}

#[derive(Serialize)]
struct GroupFields<'a> {
    verdict: &'a str,
    memory: &'a str,
    api: Option<&'a str>,
    pool: Option<&'a str>,
    bytes: u64,
    objects: u64,
    device: Option<u16>,
    context: Option<u32>,
    cost: Option<u64>,
    overhead: u64,
    view: bool,
    finding: Option<usize>,
    suppression: Option<usize>,
    exemption: Option<&'a str>,
    growth: Option<Value>,
    held_by: Option<Value>,
    estimated: bool,
}

#[derive(Serialize)]
struct FrameFields<'a> {
    function: Option<Cow<'a, str>>,
    file: Option<&'a str>,
    line: Option<u32>,
    module: Option<&'a str>,
    address: Option<u64>,
    language: &'a str,
}

struct Writer<'a> {
    out: &'a mut dyn Write,
    all: bool,
    stacks: &'a Stacks,
    /// The frames of each place that the current process has shown, ready to copy.
    frames: HashMap<PlaceId, String>,
}

/// JSON may hold some characters as they are that a terminal would obey. And a single one beyond
/// Latin-1 makes a reader in Python keep the whole text at two or four bytes a character.
pub(super) fn encode(value: &impl Serialize) -> io::Result<String> {
    let text = serde_json::to_string(value)?;
    let is_plain = |each: char| each.is_ascii() && !is_unprintable(each);
    if text.chars().all(is_plain) {
        return Ok(text);
    }
    let escape = |each: char| match is_plain(each) {
        true => String::from(each),
        false => each.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
    };
    Ok(text.chars().map(escape).collect())
}

impl Writer<'_> {
    fn value(&mut self, value: &Value) -> io::Result<()> {
        self.out.write_all(encode(value)?.as_bytes())
    }

    /// Writes an object without its closing brace, for more fields to follow.
    fn open(&mut self, fields: &impl Serialize) -> io::Result<()> {
        let text = encode(fields)?;
        self.out.write_all(&text.as_bytes()[..text.len() - 1])
    }

    fn list<T>(
        &mut self,
        name: &str,
        items: impl IntoIterator<Item = T>,
        mut each: impl FnMut(&mut Self, T) -> io::Result<()>,
    ) -> io::Result<()> {
        write!(self.out, ",\"{name}\":[")?;
        for (index, item) in items.into_iter().enumerate() {
            self.out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
            each(self, item)?;
        }
        self.out.write_all(b"]")
    }

    fn process(&mut self, process: &Process) -> io::Result<()> {
        self.frames.clear();
        let header = &process.header;
        self.open(&json!({
            "pid": header.pid,
            "command": process.command,
            "ended": process.ended.name(),
            "status": if let Ended::Exit { status } = process.ended { Some(status) } else { None },
            "signal": if let Ended::Signal { number } = process.ended { Some(number) } else { None },
            "parent_pid": header.parent_pid,
            "host": padded_text(&header.host),
            "run": format!("{:016x}", process.run),
            "main": process.is_main(),
            "job": process.job,
            "rank": process.rank(),
            "rank_main": process.is_rank_main(),
            "launcher": process.launching.is_some(),
            "checked": process.checked,
            "checked_at": process.checked_at.map(seconds),
            "duration": seconds(process.timeline.end),
            "warmup": process.warmup.map(seconds),
            "marks": growth::marks(process),
            "resident": growth::resident(process),
            "trace": process.trace.to_string_lossy(),
            "notes": process.notes,
        }))?;
        self.list("pools", &process.pools, |json, pool| {
            json.value(&json!({
                "name": &*pool.name,
                "memory": memory_name(pool.memory),
                "reserved": pool.reserved,
                "peak_reserved": pool.peak_reserved,
                "in_use": pool.in_use,
                "cached": pool.cached(),
                "fragmentation": pool.fragmentation,
                "advice": pool.advice,
            }))
        })?;
        self.list("devices", &process.devices, |json, each| json.value(&device(each)))?;
        self.list("failures", &process.failures, |json, failure| json.failure(process, failure))?;
        self.list("peaks", &process.peaks, |json, peak| json.peak(process, peak))?;
        let (groups, omitted) = listed::groups(process, self.all);
        self.list("groups", groups, |json, group| json.group(process, group))?;
        self.list("omitted", omitted, |json, ((verdict, memory), total)| {
            json.value(&json!({
                "verdict": verdict.name(),
                "memory": memory_name(memory),
                "bytes": total.bytes,
                "objects": total.objects,
            }))
        })?;
        let mut files: Vec<_> = process.biases.files().map(|(id, bias)| (bias, id.index())).collect();
        files.sort_unstable();
        self.list("modules", files, |json, (bias, index)| {
            let file = &json.stacks.files()[index];
            let build_id: String = file.module.build_id.iter().map(|byte| format!("{byte:02x}")).collect();
            let build_id = Some(build_id).filter(|id| !id.is_empty());
            json.value(&json!({ "name": file.name, "path": file.path, "bias": bias, "build_id": build_id }))
        })?;
        self.out.write_all(b"}")
    }

    fn group(&mut self, process: &Process, group: &Group) -> io::Result<()> {
        self.open(&GroupFields {
            verdict: group.verdict.name(),
            memory: memory_name(group.memory),
            api: group.api.as_deref(),
            pool: group.pool.as_deref(),
            bytes: group.total.bytes,
            objects: group.total.objects,
            device: group.device,
            context: group.context,
            cost: group.cost,
            overhead: group.overhead,
            view: group.view,
            finding: group.finding,
            suppression: group.suppression,
            exemption: group.exemption.as_deref(),
            growth: growth::growth(process, group),
            held_by: growth::held_by(process, group),
            estimated: group.estimated,
        })?;
        self.close_with_stack(process, group.location)
    }

    fn failure(&mut self, process: &Process, failure: &Failure) -> io::Result<()> {
        let shortage = failure.out_of_memory.as_ref();
        self.open(&json!({
            "kind": failure_name(failure.kind),
            "api": failure.api.as_deref(),
            "bytes": failure.bytes,
            "objects": failure.calls,
            "memory": memory_name(failure.memory),
            "device": failure.device,
            "error": failure.error.as_deref(),
            "recovered": failure.recovered,
            "time": failure.time.map(seconds),
            "cause": shortage.and_then(|shortage| shortage.cause.name()),
            "story": shortage.and_then(|shortage| Some(shortage.story.as_ref()?.name())),
            "went_on": shortage.map(|shortage| shortage.went_on),
            "limit": shortage.and_then(|shortage| shortage.limit).map(exhaustion::limit),
            "pool_space": shortage.and_then(|shortage| shortage.pool.as_ref()).map(exhaustion::pool),
            "total": shortage.and_then(|shortage| shortage.total),
            "free": shortage.and_then(|shortage| shortage.free),
            "own": shortage.and_then(|shortage| shortage.own),
            "pool_free": shortage.and_then(|shortage| shortage.pool_free),
        }))?;
        let holders = shortage.iter().flat_map(|shortage| &shortage.holders);
        self.list("holders", holders, |json, holder| json.group(process, holder))?;
        self.out.write_all(b",\"origin\":")?;
        match &failure.origin {
            Some((api, location)) => {
                self.open(&json!({ "api": api.as_deref() }))?;
                self.close_with_stack(process, *location)?;
            }
            None => self.value(&Value::Null)?,
        }
        self.close_with_stack(process, failure.location)
    }

    fn close_with_stack(&mut self, process: &Process, Location { stack, .. }: Location) -> io::Result<()> {
        let cut = match stack.cut {
            None => "null",
            Some(Cut::TooDeep) => "\"too-deep\"",
            Some(Cut::Broken) => "\"broken\"",
        };
        write!(self.out, ",\"cut\":{cut},\"frames\":[")?;
        for (index, place) in self.stacks.places(stack.node).enumerate() {
            if !self.frames.contains_key(&place) {
                self.frames.insert(place, frames_at(self.stacks, process, place)?);
            }
            self.out.write_all(&self.frames[&place].as_bytes()[usize::from(index == 0)..])?;
        }
        self.out.write_all(b"]}")
    }
}

/// Each frame follows a comma.
fn frames_at(stacks: &Stacks, process: &Process, place: PlaceId) -> io::Result<String> {
    let encoded = stacks.frames_at(place).map(|frame| {
        let fields = FrameFields {
            function: compact::function(&frame),
            file: compact::source(&frame),
            line: frame.line,
            module: frame.file.map(|file| file.name.as_str()),
            address: (!frame.place.python).then(|| process.biases.address(frame.place)),
            language: if frame.place.python { "python" } else { "native" },
        };
        Ok(format!(",{}", encode(&fields)?))
    });
    encoded.collect()
}

fn device(device: &Device) -> Value {
    json!({
        "ordinal": device.ordinal,
        "used": device.used,
        "traced": device.traced,
        "driver": device.driver(),
        "unexplained": device.unexplained(),
        "driver_parts": device.share,
        "model": device.model,
        "total": device.total,
        "source": match device.source {
            Source::Nvml => Some("process"),
            Source::Driver => Some("card"),
            Source::Unknown => None,
        },
    })
}
