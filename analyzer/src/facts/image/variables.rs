//! What the searches of Python's objects found: the variable that holds each source.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use gpuleak_format::{Holding, Search, Site, Step, StepKind};

use super::garbage::{Garbage, garbage};
use crate::read::{IdMap, Trace};

/// With fewer blocks, the part that their paths share says nothing about which container keeps them.
const FEWEST_BLOCKS: u64 = 3;
/// Nor does it with less than one part in this many of them.
const LEAST_PART: u64 = 16;

/// A path from a root of the Python program to an object.
#[derive(Debug, PartialEq, Eq)]
pub struct Variable {
    /// There is at least one.
    pub links: Vec<Link>,
    /// Whether one object leads to many blocks, through native code alone. A word that only looks like a
    /// pointer can do that too.
    pub is_one_object: bool,
    /// The index of the object that keeps the blocks, such as a list.
    pub container: usize,
}

/// A reference, and the object that it leads to. See [`Step`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    pub kind: StepKind,
    pub name: Option<String>,
    pub type_name: Option<String>,
    pub function: Option<String>,
    pub file: Option<String>,
    pub items: Option<u32>,
}

/// Equal for paths through the same variables. One that starts with another lies within that.
pub type Identity<'v> = Vec<(StepKind, Option<&'v str>, Option<&'v str>)>;

impl Variable {
    /// As far as the container.
    pub fn to_container(&self) -> &[Link] {
        &self.links[..=self.container]
    }

    /// `None` if nothing on the way to the container has a name but a module.
    pub fn identity(&self) -> Option<Identity<'_>> {
        let links = self.to_container();
        let last = links.iter().rposition(|link| link.name.is_some() && link.kind != StepKind::Module)?;
        let parts = links[..=last].iter().map(|link| match &link.name {
            Some(name) => (link.kind, Some(name.as_str()), link.function.as_deref()),
            None => (link.kind, None, link.type_name.as_deref()),
        });
        Some(parts.collect())
    }
}

#[derive(Default)]
pub struct Variables {
    /// By the index of the source.
    pub of: HashMap<usize, Arc<Variable>>,
    pub garbage: Garbage,
    /// The sources that a search found to be mostly garbage, if only because the script had just let go of them.
    pub dropped: HashSet<usize>,
    /// When searches went through all objects.
    pub whole: Vec<u64>,
    /// Whether the last search was given up.
    pub timed_out: bool,
}

/// `sources` has the index of each site's source.
pub(super) fn variables(trace: &Trace, sources: &IdMap) -> Variables {
    let mut variables = Variables { garbage: garbage(trace, sources), ..Variables::default() };
    // A search in mid-run saw what teardown freed, and a later one saw more of what it didn't.
    let mut fullest = HashMap::<u32, &Holding>::default();
    for holding in
        trace.searches.iter().flat_map(|(_, holdings)| holdings).filter(|holding| holding.path != 0)
    {
        if fullest.get(&holding.site).is_none_or(|best| best.held <= holding.held) {
            fullest.insert(holding.site, holding);
        }
    }
    variables.timed_out =
        trace.searches.last().is_some_and(|(search, _)| search.flags & Search::TIMED_OUT != 0);
    let whole = || trace.searches.iter().filter(|(search, _)| search.flags == Search::WHOLE);
    variables.whole = whole().map(|(search, _)| search.time).collect();
    let dropped = whole().flat_map(|(_, holdings)| holdings).filter(|it| it.garbage_objects > it.objects / 2);
    variables.dropped = dropped.filter_map(|holding| Some(sources.get(holding.site)? as usize)).collect();

    let mut fullest: Vec<&Holding> = fullest.into_values().collect();
    fullest.sort_by_key(|holding| (holding.held, holding.site));
    let mut known = HashMap::default();
    // The first few blocks of many are still in the variables that work on them.
    let most = |site| trace.history(site).peak().map_or(0, |peak| peak.objects);
    let weight = |site| trace.site(site).map_or(1, Site::weight);
    fullest.retain(|holding| {
        let fewest = FEWEST_BLOCKS * weight(holding.site);
        holding.held >= fewest.max(holding.objects / LEAST_PART) || most(holding.site) <= 2 * fewest
    });
    for holding in fullest {
        let key = (holding.path, holding.held >= FEWEST_BLOCKS * weight(holding.site));
        let found = known.entry(key).or_insert_with(|| variable(trace, key.0, key.1).map(Arc::new));
        if let Some((source, found)) = sources.get(holding.site).zip(found.clone()) {
            variables.of.insert(source as usize, found);
        }
    }
    variables
}

fn variable(trace: &Trace, path: u32, of_several: bool) -> Option<Variable> {
    let (shared, steps) = trace.holder_paths.get(&path)?;
    let text = |id| trace.name(id).map(String::from);
    let link = |step: &Step| Link {
        kind: StepKind::from_code(step.kind).unwrap_or(StepKind::Item),
        name: text(step.name),
        type_name: trace.name(step.type_name).and_then(|name| name.rsplit('.').next()).map(String::from),
        function: text(step.function),
        file: text(step.file),
        items: Some(step.items).filter(|&items| items != Step::NO_ITEMS),
    };
    let (mut links, shared): (Vec<Link>, _) = (steps.iter().map(link).collect(), *shared as usize);
    let is_forked = of_several && (1..links.len()).contains(&shared);
    let longest = links
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, link)| link.items > Some(1))
        .max_by_key(|(_, link)| link.items);
    let mut container = match longest {
        _ if is_forked => shared - 1,
        Some((index, _)) => index,
        None => links.len().checked_sub(1)?,
    };
    let is_one_object = of_several && shared >= links.len();
    // In a linked list it is the head that keeps them.
    while let Some(index) =
        (1..links.len()).find(|&index| links[index] == links[index - 1] && links[index].name.is_some())
    {
        links.remove(index);
        container = container.min(index - 1);
    }
    Some(Variable { links, is_one_object, container })
}
