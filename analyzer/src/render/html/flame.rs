//! The data of the flame graph, in flat lists of numbers that a browser parses at once.

use serde_json::{Value, json};

use super::markup::hint;
use super::tree::Tree;
use super::views::{View, views};
use crate::render::words::count;
use crate::report::Report;

/// Each takes about 7 bytes of the page. Folding adds at most one for each that stays.
const NODES: usize = 400_000;

pub struct Chart {
    pub data: Value,
    notes: Vec<String>,
}

impl Chart {
    pub fn of(report: &Report) -> Chart {
        let views = views(report);
        let whole = Tree::of(report, &views);
        let stacks = whole.samples.len();
        let (tree, folded) = whole.fold(NODES);
        let mut notes = Vec::new();
        if folded != 0 {
            notes.push(format!(
                "To keep this page small, the {folded} smallest of {} end early, in a frame that says so. Their \
                 bytes still count, but a search misses their inner frames. --format pprof has them whole.",
                count(stacks as u64, "stack")
            ));
        }
        if tree.scripted {
            notes.push("Python's frames stand for the interpreter's own.".into());
        }
        Chart { data: if stacks == 0 { Value::Null } else { data(&tree, &views, report) }, notes }
    }

    pub fn markup(&self) -> String {
        match (self.data.is_null(), &self.notes[..]) {
            (true, _) => String::new(),
            (_, []) => include_str!("assets/flame.html").into(),
            (_, notes) => include_str!("assets/flame.html").to_owned() + &hint(&notes.join(" ")),
        }
    }
}

/// `nodes` has the distance to its parent and the name of each node but the root. `samples` has the
/// distance from the node of the one before, the category, the bytes and the objects.
fn data(tree: &Tree, views: &[View], report: &Report) -> Value {
    let nodes = (1..).zip(&tree.nodes).flat_map(|(node, &(parent, name))| [node - parent, name]);
    let mut before = 0;
    let samples = tree.samples.iter().flat_map(|(&(node, category), total)| {
        let distance = node - std::mem::replace(&mut before, node);
        [
            distance.into(),
            views.partition_point(|view| view.category < category) as u64,
            total.bytes,
            total.objects,
        ]
    });
    json!({
        "names": tree.names,
        "categories": views.iter().map(|view| view.data(report)).collect::<Vec<_>>(),
        "nodes": nodes.collect::<Vec<_>>(),
        "samples": samples.collect::<Vec<_>>(),
    })
}
