//! The JSON of trends, holders, marks and resident memory.

use gpuleak_format::StepKind;
use serde_json::{Value, json};

use crate::render::holders::held_by as held_by_words;
use crate::report::{Group, Holder, Link, Process, Verdict};

pub fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

pub fn growth(process: &Process, group: &Group) -> Option<Value> {
    let trend = group.trend.as_ref().filter(|_| group.verdict == Verdict::Growing)?;
    let per_mark = |rate: f64| process.timeline.seconds_per_mark().map(|seconds| rate * seconds);
    Some(json!({
        "bytes_per_second": trend.bytes_per_second,
        "objects_per_second": trend.objects_per_second,
        "bytes_per_mark": per_mark(trend.bytes_per_second),
        "objects_per_mark": per_mark(trend.objects_per_second),
        "seconds_until_full": process.seconds_until_full(&[group]),
        "from": seconds(trend.from),
        "to": seconds(trend.to),
        "freed": trend.freed,
        "history": trend.history,
    }))
}

pub fn held_by(process: &Process, group: &Group) -> Option<Value> {
    let link = |holder: Holder| match holder {
        Holder::Global { name, module, address } => {
            json!({ "kind": "global", "name": name.as_deref(), "module": module, "offset": address })
        }
        Holder::Thread { id } => json!({ "kind": "thread", "id": id }),
        Holder::Block { mapping, function, file, line } => {
            let kind = if mapping { "mapping" } else { "block" };
            json!({ "kind": kind, "function": function, "file": file, "line": line })
        }
        Holder::Variable(variable) => {
            json!({ "kind": "python", "text": held_by_words(process, group), "container": variable.container, "links": variable.links.iter().map(python_link).collect::<Vec<_>>() })
        }
        Holder::NoVariable => json!({ "kind": "no-variable" }),
        Holder::PythonObject => json!({ "kind": "python-object" }),
        Holder::Untraced => json!({ "kind": "untraced" }),
        Holder::More(count) => json!({ "kind": "more", "count": count }),
    };
    Some(process.holders.path(group.holder?).into_iter().map(link).collect())
}

fn python_link(link: &Link) -> Value {
    let kind = match link.kind {
        StepKind::Module => "module",
        StepKind::Thread => "thread",
        StepKind::Unowned => "unowned",
        StepKind::Local => "local",
        StepKind::Attribute => "attribute",
        StepKind::Closure => "closure",
        StepKind::Item => "item",
        StepKind::Native => "native",
    };
    json!({ "kind": kind, "name": link.name, "type": link.type_name, "function": link.function, "items": link.items })
}

pub fn marks(process: &Process) -> Value {
    let marks = process.timeline.marks.iter();
    marks
        .map(|mark| json!({ "number": mark.number, "time": seconds(mark.time), "label": mark.label }))
        .collect()
}

pub fn resident(process: &Process) -> Option<Value> {
    let resident = process.resident.as_ref()?;
    let trend = resident
        .rise
        .as_ref()
        .map(|rise| json!({ "bytes_per_second": rise.bytes_per_second, "history": rise.history }));
    Some(json!({
        "bytes": resident.bytes,
        "peak": resident.peak,
        "traced": resident.traced,
        "malloc_free": resident.malloc_free,
        "untouched": resident.untouched(),
        "overhead": resident.overhead,
        "inherited": resident.inherited,
        "copied": resident.copied,
        "unexplained": resident.unexplained(),
        "trend": trend,
        "advice": resident.advice(),
    }))
}
