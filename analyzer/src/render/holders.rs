//! The words for who holds a group.

use gpuleak_format::StepKind;

use super::words::{count, shorten};
use crate::knowledge::plain_name;
use crate::report::{Group, Holder, Link, Process, Variable};

const NAME_LENGTH: usize = 60;
/// Of the objects beyond the container, so many are shown before the last.
const BEYOND: usize = 2;

/// What follows `held by:`.
pub fn held_by(process: &Process, group: &Group) -> Option<String> {
    let path = process.holders.path(group.holder?);
    let words: Vec<String> = path.iter().map(|holder| describe(holder, process)).collect();
    let ends_in_python = matches!(path.last(), Some(Holder::Variable(_) | Holder::NoVariable));
    Some(words.join(" → ") + if ends_in_python { "" } else { " → here" })
}

/// Such as `app.RESULTS (dict, 3,000 items)`.
pub fn container(variable: &Variable) -> String {
    parts(variable.to_container()).join(" → ")
}

fn describe(holder: &Holder, process: &Process) -> String {
    match holder {
        Holder::Global { name: Some(name), .. } => format!("global `{}`", shorten(name, NAME_LENGTH)),
        Holder::Global { name: None, module, address } => format!("global at {module}+{address:#x}"),
        Holder::Thread { id } if *id == process.header.pid => "the main thread".into(),
        Holder::Thread { id } => format!("thread {id}"),
        Holder::Block { mapping, function, file, line } => {
            let mut text = String::from(if *mapping { "mapping" } else { "block" });
            if let Some(function) = function {
                // Python's `<module>` has no template arguments to drop.
                let name = if function.starts_with('<') { function.clone() } else { plain_name(function) };
                text += &format!(" from `{}`", shorten(&name, NAME_LENGTH));
            }
            if let Some((name, line)) = file.as_ref().and_then(|path| path.rsplit('/').next()).zip(*line) {
                text += &format!(" ({name}:{line})");
            }
            text
        }
        Holder::Variable(variable) => {
            let mut beyond = parts(&variable.links[variable.container + 1..]);
            beyond.dedup();
            if beyond.len() > BEYOND + 2 {
                beyond.splice(BEYOND..beyond.len() - 1, ["…".into()]);
            }
            [vec![container(variable)], beyond].concat().join(" → ")
        }
        Holder::NoVariable => UNOWNED.into(),
        Holder::PythonObject => "a Python object".into(),
        Holder::Untraced => "untraced memory".into(),
        Holder::More(blocks) => count(*blocks as u64, "more block"),
    }
}

const UNOWNED: &str = "no Python variable (native code has the reference, or forgot a Py_DECREF)";

/// An object and the attributes that follow it are one part, as they are one expression in the source.
fn parts(links: &[Link]) -> Vec<String> {
    let runs = links.chunk_by(|_, next| next.kind == StepKind::Attribute);
    runs.flat_map(part).collect()
}

fn part(run: &[Link]) -> Vec<String> {
    let (first, last) = (&run[0], &run[run.len() - 1]);
    let text = |text: &Option<String>| shorten(text.as_deref().unwrap_or("?"), NAME_LENGTH).into_owned();
    let head = if first.name.is_some() { text(&first.name) } else { text(&first.type_name) };
    let dot = if first.kind == StepKind::Attribute { "." } else { "" };
    let names = run[1..].iter().map(|link| format!(".{}", text(&link.name)));
    let expression: String = [dot.into(), head].into_iter().chain(names).collect();
    let scope = match (first.kind, &first.name) {
        (StepKind::Local, Some(_)) => format!(" in {}()", text(&first.function)),
        (StepKind::Local, None) => format!(" being used by {}()", text(&first.function)),
        (StepKind::Closure, _) => " in its closure".into(),
        _ => String::new(),
    };
    let kind = (last.name.is_some() && last.kind != StepKind::Module).then(|| text(&last.type_name));
    let items =
        last.items.map(|items| format!("{} {}", grouped(items), if items == 1 { "item" } else { "items" }));
    let details: Vec<String> = kind.into_iter().chain(items).collect();
    let details = if details.is_empty() { String::new() } else { format!(" ({})", details.join(", ")) };
    let object = format!("{expression}{scope}{details}");
    match first.kind {
        StepKind::Thread => vec!["a thread's state".into()],
        StepKind::Unowned => vec![UNOWNED.into(), object],
        StepKind::Native => vec!["native code".into(), object],
        _ => vec![object],
    }
}

/// Such as `3,000`.
fn grouped(number: u32) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}
