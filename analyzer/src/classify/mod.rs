//! From gathered traces and named stacks to verdicts.

mod api;
mod context;
mod ending;
mod excuse;
mod excused;
mod failures;
mod findings;
mod grouping;
mod growing;
mod holders;
mod identify;
mod keeper;
mod kin;
mod objects;
mod pools;
mod ranks;
mod recurrence;
mod resident;
mod standing;
mod suppressed;
mod traits;
mod trends;
pub mod untraced;
mod user_line;
mod verdict;
mod work_ends;

use std::sync::Arc;

use gpuleak_format::Site;
use rayon::prelude::*;

pub use identify::identify;
pub use ranks::jobs;

use crate::gather::{Call, Image, SOURCES_A_TASK, Source, count_childrens_work};
use crate::growth::{Rule, Thresholds};
use crate::knowledge::Knowledge;
use crate::report::{Device, Ended, Finding, Group, Location, Process, Verdict};
use crate::stacks::{Node, Stack, Stacks};
use crate::suppress::Suppressions;
use crate::symbolize::Symbolizer;
use crate::total::Total;
use context::Contexts;
use excuse::{Excuse, block_size};
use grouping::Grouping;
use growing::Growing;
use holders::Paths;
use kin::Kin;
use objects::{LeakedObjects, Part};
use standing::standing;
use traits::TraitTable;
use trends::Trends;
use verdict::{Judge, Judgement};

/// A host block of this size is worth the search for an inlined pool function above it.
const LARGE_BLOCK: u64 = 1 << 20;

struct Classifier<'a> {
    stacks: &'a Stacks,
    knowledge: &'a Knowledge,
    symbolizer: &'a Symbolizer,
    thresholds: Thresholds,
    suppressions: &'a Suppressions,
    traits: TraitTable,
    contexts: Contexts,
}

/// The stacks whose verdict can turn on a line or an inlined frame. Names do for the rest.
pub fn stacks_needing_lines(image: &Image) -> impl Iterator<Item = Node> {
    let matters = |source: &&Source| {
        !(source.outstanding.lost + source.outstanding.indirect).is_empty()
            || !source.call.takes_host_memory()
            || block_size(source) >= LARGE_BLOCK
    };
    let sources = image.sources.par_iter().with_min_len(SOURCES_A_TASK).filter(matters);
    let sources: Vec<&Call> = sources.map(|source| &source.call).collect();
    let failures = image.failures.iter().flat_map(|failure| {
        let holders =
            failure.shortage.iter().flat_map(|shortage| &shortage.holders).map(|holder| &holder.call);
        holders.chain([&failure.call]).chain(&failure.origin)
    });
    sources.into_iter().chain(failures).map(|call| call.stack.node)
}

pub fn classify(
    mut images: Vec<Image>,
    stacks: &mut Stacks,
    knowledge: &Knowledge,
    symbolizer: &Symbolizer,
    thresholds: Thresholds,
    suppressions: &Suppressions,
) -> (Vec<Process>, Vec<Finding>) {
    images.sort_by_key(|image| image.header.started);
    count_childrens_work(&mut images);
    let endings = ending::endings(&images);
    let mut traits = TraitTable::new(stacks, knowledge, symbolizer);
    let mut contexts = Contexts::new(stacks, &traits);
    let find = |image: &Image, ended| {
        let (rule, contexts) = (Rule { thresholds, timeline: &image.timeline }, &contexts);
        let standing = standing(image, ended, contexts, knowledge);
        let judgements = &Judge { standing, contexts, rule, knowledge }.judge(image);
        let kin = &Kin { stacks, traits: &traits };
        let growing = growing::find(
            &Trends {
                image,
                judgements,
                contexts,
                kin,
                rule,
                ends: work_ends::WorkEnds::of(image, contexts),
            },
            knowledge,
        );
        let shown = growing
            .sources
            .iter()
            .flat_map(|(&index, growth)| holders::shown_with(&image.owners, index, growth));
        let shown: Vec<Node> = shown.map(|index| image.sources[index].call.stack.node).collect();
        (growing, shown)
    };
    let (growing, shown): (Vec<Growing>, Vec<_>) = images
        .par_iter_mut()
        .zip(&endings)
        .map(|(image, &ended)| image.consult(|image| find(image, ended)))
        .unzip();
    // Only now is it known which other stacks are leaks, and need their lines.
    let changed = stacks.find_lines(shown.into_iter().flatten(), symbolizer);
    if !changed.is_empty() {
        traits.update(&changed, stacks, knowledge, symbolizer);
        drop(contexts);
        contexts = Contexts::new(stacks, &traits);
    }
    stacks.set_parties(|place| user_line::party(traits.at(place.index())));
    let classifier = Classifier { stacks, knowledge, symbolizer, thresholds, suppressions, contexts, traits };
    let (mut processes, objects): (Vec<_>, Vec<_>) = images
        .into_par_iter()
        .zip(endings)
        .zip(&growing)
        .map(|((image, ended), growing)| classifier.process(image, ended, growing))
        .unzip();
    let findings = findings::findings(&mut processes, &objects, stacks);
    (processes, findings)
}

impl Classifier<'_> {
    fn process(&self, mut image: Image, ended: Ended, growing: &Growing) -> (Process, Vec<LeakedObjects>) {
        image.unshelve();
        let Classifier { knowledge, thresholds, ref contexts, .. } = *self;
        let (rule, standing) =
            (Rule { thresholds, timeline: &image.timeline }, standing(&image, ended, contexts, knowledge));
        let judgements = Judge { standing, contexts, rule, knowledge }.judge(&image);
        let pools = pools::pools(&image, &judgements, knowledge, &rule);
        let resident = resident::resident(&image, &rule);
        pools::leave_out_handed_out_bytes(&mut image.sources, &judgements);
        let mut paths = Paths::new(self, &image);
        let (mut groups, parts) = self.groups(&image.sources, &judgements, growing, &mut paths);
        let (parts, left_behind) = objects::excuse_code_left_behind(parts, &mut groups, self.knowledge);
        let mut objects = objects::leaked_objects(&parts, &mut groups);
        if !self.suppressions.is_empty() {
            let mut matcher = self.suppressions.matcher(self.stacks, self.symbolizer);
            suppressed::suppress(&mut groups, &image.sources, &mut matcher);
            objects.iter_mut().for_each(|each| each.groups.retain(|&group| groups[group].verdict.is_leak()));
        }
        let process = Process {
            ended,
            run: image.header.run,
            job: None,
            launching: self.knowledge.launchers.part_of(&image.command),
            checked: image.exit_scan.is_some(),
            checked_at: image.interim_scan.map(|scan| scan.time),
            warmup: image.timeline.warmup(&self.thresholds),
            groups,
            holders: paths.holders,
            resident,
            pools,
            failures: self.failures(&image.failures),
            devices: image.devices.iter().map(|(record, model)| Device::new(record, model.clone())).collect(),
            notes: [
                ending::notes(&image, ended, &self.thresholds),
                left_behind,
                self.excused_growth(&image, growing),
                Vec::from_iter(self.brief_growth(&image, growing)),
            ]
            .concat(),
            timeline: image.timeline,
            trace: image.path,
            header: image.header,
            command: image.command,
            whole_command: image.whole_command,
            biases: image.biases,
        };
        (process, objects)
    }

    /// The groups in their final order, and the leaked ones that are parts of libraries' objects.
    fn groups(
        &self,
        sources: &[Source],
        judgements: &[Judgement],
        growing: &Growing,
        paths: &mut Paths,
    ) -> (Vec<Group>, Vec<Part>) {
        let mut groups =
            Grouping::expecting(judgements.iter().filter(|judgement| judgement.has_blocks).count());
        for (index, (source, judgement)) in sources.iter().zip(judgements).enumerate() {
            let growth = growing.sources.get(&index);
            if !judgement.has_blocks && growth.is_none() {
                continue;
            }
            let (outstanding, excused) =
                (source.outstanding, growing.excused.get(&index).map(|(rule, _)| *rule));
            let kept = |verdict| {
                if excused.is_some() && verdict != Verdict::Pool { Verdict::Runtime } else { verdict }
            };
            let shares = [
                (judgement.lost, outstanding.lost, judgement.exemption),
                (judgement.indirect, outstanding.indirect, judgement.exemption),
                (kept(judgement.held), outstanding.held, excused),
                (kept(judgement.unchecked), outstanding.unchecked, excused),
            ];
            let shares = shares.into_iter().filter(|(verdict, ..)| growth.is_none() || verdict.is_leak());
            let shares = shares.chain(growth.map(|growth| (Verdict::Growing, growth.total, None)));
            for (verdict, total, rule) in shares.filter(|(_, total, _)| !total.is_empty()) {
                let group = Group {
                    exemption: rule
                        .filter(|_| verdict == Verdict::Runtime)
                        .map(|rule| rule.name.as_str().into()),
                    cost: cost(source, total),
                    holder: matches!(verdict, Verdict::Growing | Verdict::Reachable)
                        .then(|| paths.holder(index, growth))
                        .flatten(),
                    trend: growth.filter(|_| verdict == Verdict::Growing).map(|growth| growth.trend.clone()),
                    ..self.group(&source.call, judgement.excuse, verdict, total)
                };
                groups.add(group, judgement.root.filter(|_| verdict == Verdict::Indirect));
            }
        }
        let (groups, roots) = groups.finish();
        let leaks = groups.iter().zip(roots).enumerate().filter(|(_, (group, _))| group.verdict.is_leak());
        let parts = leaks.filter_map(|(index, (group, root))| {
            let own = self.object(group.location.stack);
            let object = root.and_then(|root| self.object(sources[root].call.stack)).or(own.clone())?;
            Some(Part { group: index, direct: own.as_ref() == Some(&object), object })
        });
        let parts = parts.collect();
        (groups, parts)
    }

    fn group(&self, call: &Call, excuse: Excuse, verdict: Verdict, total: Total) -> Group {
        let (api, location) = self.called(call, verdict.is_leak());
        let pool = match excuse {
            Excuse::Pool { pool, .. } => Some(pool.name.as_str().into()),
            _ => call.pool.clone(),
        };
        let (memory, device, context, view) = (call.memory, call.device, call.context, call.is(Site::VIEW));
        Group {
            verdict,
            memory,
            api,
            pool,
            total,
            view,
            cost: None,
            device,
            context,
            location,
            finding: None,
            suppression: None,
            exemption: None,
            trend: None,
            holder: None,
        }
    }

    fn called(&self, call: &Call, has_lines: bool) -> (Option<Arc<str>>, Location) {
        let (api, hidden) = api::called(call, self.stacks, self.knowledge);
        (
            api,
            if has_lines {
                self.location(call.stack, hidden)
            } else {
                Location { stack: call.stack, hidden, user: None }
            },
        )
    }

    fn location(&self, stack: Stack, hidden: usize) -> Location {
        Location { stack, hidden, user: user_line::find(self.stacks, &self.traits, stack.node, hidden) }
    }
}

/// What `total` of the source's handles take on the card.
fn cost(source: &Source, total: Total) -> Option<u64> {
    let measured = source.cost?;
    (u128::from(measured.bytes) * u128::from(total.objects) / u128::from(measured.objects)).try_into().ok()
}
