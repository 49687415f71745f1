//! SARIF 2.1.0, within the limits of GitHub's code scanning.

mod root;
mod rules;

use std::collections::BTreeSet;
use std::io::{self, Write};

use serde_json::{Value, json};

use super::decision::{peaks_over_budget, reason};
use super::entry::{Entry, Topic, entries, stable_names};
use super::json::encode;
use super::words::{count, printable, shorten};
use super::{Input, frames};
use crate::gate::{Effect, Status};
use crate::symbolize::stacks::{Frame, Party};
use root::Root;
use rules::{INCONCLUSIVE, PEAK, PROGRAM_FAILED};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// Code scanning shows 5,000 results, and takes 10 MB. Three results may be about the run.
const RESULTS: usize = 5000 - 3;
const BYTES: usize = 9_000_000;
/// Only so many results have a stack, of at most so many frames on each side of the user's.
const STACKS: usize = 200;
const FRAMES: usize = 16;
const NOTIFICATIONS: usize = 50;
const MESSAGE_LENGTH: usize = 4000;

pub fn write(input: &Input, out: &mut dyn Write) -> io::Result<()> {
    let Input { report, decision, .. } = *input;
    let root = Root::here();
    let mut results = of_run(input, &root);
    let entries = entries(report, decision);
    let shown = &entries[..RESULTS.min(entries.len())];
    let (mut bytes, mut left) = (0, entries.len());
    for (index, (entry, name)) in shown.iter().zip(stable_names(shown)).enumerate() {
        let result = of_entry(input, entry, &name, index < STACKS, &root);
        bytes += encode(&result)?.len();
        if bytes > BYTES {
            break;
        }
        results.push(result);
        left -= 1;
    }
    let notification = |level: &str, text: &str| json!({ "level": level, "message": message(text) });
    let mut notifications: Vec<_> =
        decision.doubts.iter().take(NOTIFICATIONS).map(|doubt| notification("error", doubt)).collect();
    if left != 0 {
        let text = format!("Left out, to keep the file small: {}.", count(left as u64, "result"));
        notifications.push(notification("warning", &text));
    }
    let rules: BTreeSet<&str> = results.iter().filter_map(|result| result["ruleId"].as_str()).collect();
    let rules: Vec<_> = rules.into_iter().map(rules::rule).collect();
    let status = match decision.status {
        Status::Passed => "passed",
        Status::Failed => "failed",
        Status::ProgramFailed => PROGRAM_FAILED,
        Status::Inconclusive => INCONCLUSIVE,
    };
    let mut run = json!({
        "tool": { "driver": { "name": "gpuleak", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
        "invocations": [{
            "executionSuccessful": decision.doubts.is_empty(),
            "toolExecutionNotifications": notifications,
        }],
        "originalUriBaseIds": root.bases(),
        "properties": { "status": status },
    });
    run["results"] = results.into();
    writeln!(out, "{}", encode(&json!({ "$schema": SCHEMA, "version": "2.1.0", "runs": [run] }))?)
}

/// Many readers show only results, so a run that can't pass has one.
fn of_run(input: &Input, root: &Root) -> Vec<Value> {
    let decision = input.decision;
    let location = json!({ "physicalLocation": physical(input.program(), None, root) });
    let doubt = decision.doubts.first().map(|doubt| (INCONCLUSIVE, format!("Inconclusive: {doubt}")));
    let failed = decision.failed.as_ref().map(|failed| (PROGRAM_FAILED, format!("{failed}.")));
    let peaks = Some(peaks_over_budget(decision, input.report)).filter(|peaks| !peaks.is_empty());
    let peaks = peaks.map(|peaks| (PEAK, peaks.join(". ") + "."));
    let result = |(rule, text): (&str, String)| {
        json!({
            "ruleId": rule,
            "level": "error",
            "message": message(&text),
            "locations": [location],
            "partialFingerprints": fingerprints(rule),
        })
    };
    doubt.into_iter().chain(failed).chain(peaks).map(result).collect()
}

fn of_entry(input: &Input, entry: &Entry, name: &str, with_stack: bool, root: &Root) -> Value {
    let (stack, focus) = frames::shown(&entry.report.stacks, entry.location());
    let is_own = |frame: &&Frame| {
        frame.place.party == Party::Other && frame.source.is_some_and(|path| root.relative(path).is_some())
    };
    // Code scanning can annotate only a file of the repository.
    let primary = stack[focus..].iter().find(is_own).or(stack.get(focus));
    let mut primary = primary.map_or_else(|| json!({}), |frame| place(frame, root));
    if primary.get("physicalLocation").is_none() {
        primary["physicalLocation"] = physical(input.program(), None, root);
    }
    let mut lines: Vec<String> =
        entry.paragraphs().iter().flatten().map(|line| line.text.trim().into()).collect();
    let (level, allowed) = match (entry.effect, &entry.topic) {
        (Effect::Fails, _) => ("error", None),
        (Effect::Allowed(why), Topic::Failure(_)) => ("warning", Some(reason(why))),
        (Effect::Allowed(why), _) => ("note", Some(reason(why))),
    };
    if matches!(entry.topic, Topic::Leak(finding) if finding.total.bytes == 0) {
        lines[0] = format!("Leak of {} allocated from", entry.amount());
    }
    lines[0] = format!("{} {}.", lines[0].trim_end_matches(':'), entry.place());
    lines.extend(allowed.map(|why| format!("It doesn't fail the check: {why}.")));
    let mut result = json!({
        "ruleId": entry.rule(),
        "level": level,
        "message": lines_message(&lines),
        "locations": [primary],
        "partialFingerprints": fingerprints(name),
        "properties": { "memory": entry.memory() },
    });
    if let Topic::Leak(finding) = entry.topic {
        result["properties"]["bytes"] = finding.total.bytes.into();
        result["properties"]["objects"] = finding.total.objects.into();
    }
    if let Some(ranks) = entry.ranks() {
        result["properties"]["ranks"] = ranks.into();
    }
    if with_stack && !stack.is_empty() {
        let (inner, outer) = stack.split_at(focus);
        let told = |frame: &&Frame| frame.place.party != Party::Interpreter;
        let outer = outer.iter().take(1).chain(outer.iter().skip(1).filter(told)).take(FRAMES);
        let step = |frame| json!({ "location": place(frame, root) });
        let mut steps: Vec<_> = inner.iter().take(FRAMES).chain(outer).map(step).collect();
        result["stacks"] = json!([{ "frames": steps }]);
        // Code scanning shows no stacks, but it does show a flow, whose steps need files.
        steps.retain(|step| step["location"].get("physicalLocation").is_some());
        steps.reverse();
        if !steps.is_empty() {
            result["codeFlows"] = json!([{ "threadFlows": [{ "locations": steps }] }]);
        }
    }
    result
}

fn place(frame: &Frame, root: &Root) -> Value {
    let function = frames::function(frame);
    let mut place = json!({ "message": message(&function), "logicalLocations": [{ "name": function }] });
    let path = frame.source.or(frame.file.map(|file| file.path.as_str())).filter(|path| !path.is_empty());
    if let Some(path) = path {
        place["physicalLocation"] = physical(path, frame.line.filter(|_| frame.source.is_some()), root);
    }
    place
}

/// Code scanning wants a line even in a file that has none.
fn physical(path: &str, line: Option<u32>, root: &Root) -> Value {
    json!({ "artifactLocation": root.artifact(path), "region": { "startLine": line.unwrap_or(1).max(1) } })
}

fn message(text: &str) -> Value {
    lines_message(&[printable(text).into()])
}

/// In a message `{0}` is a placeholder, and `[text](target)` is a link.
fn lines_message(lines: &[String]) -> Value {
    let mut text = shorten(&lines.join("\n"), MESSAGE_LENGTH).replace('{', "{{").replace('}', "}}");
    if text.contains("](") {
        text = text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    }
    json!({ "text": text })
}

/// The hash is FNV-1a, and has to stay as it is. There is no `primaryLocationLineHash`: GitHub's upload
/// computes that from the source line, and warns of any other value.
fn fingerprints(name: &str) -> Value {
    let hash = name.bytes().fold(0xcbf2_9ce4_8422_2325, |hash: u64, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    json!({ "gpuleak/v1": format!("{hash:016x}") })
}
