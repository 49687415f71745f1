//! From facts to verdicts, and from verdicts to findings. `verdict.rs` decides every verdict.

mod api;
mod exhaustion;
mod failures;
mod faults;
mod findings;
mod grouping;
mod growth_notes;
mod holders;
mod identify;
mod notes;
mod objects;
mod omitted;
mod peaks;
mod pools;
mod python;
mod ranks;
mod resident;
pub mod suppress;
mod suppressed;
pub mod untraced;
mod verdict;

use std::sync::Arc;

use gpuleak_format::Site;
use rayon::prelude::*;

pub use identify::identify;
pub use ranks::jobs;

use crate::facts::growth::Rule;
use crate::facts::image::{Call, Image};
use crate::facts::owner::context::Contexts;
use crate::facts::owner::traits::TraitTable;
use crate::facts::owner::{Origin, Ownership, user_line};
use crate::facts::thresholds::Thresholds;
use crate::facts::trend::Growing;
use crate::facts::{Facts, ProcessFacts};
use crate::knowledge::Knowledge;
use crate::report::{Device, Finding, Group, Location, Process, Verdict};
use crate::symbolize::Symbolizer;
use crate::symbolize::stacks::{Stack, Stacks};
use crate::util::total::Total;
use grouping::Grouping;
use holders::Paths;
use objects::{LeakedObjects, Part};
use suppress::Suppressions;
use verdict::Share;

struct Judge<'a> {
    stacks: &'a Stacks,
    knowledge: &'a Knowledge,
    symbolizer: &'a Symbolizer,
    thresholds: Thresholds,
    suppressions: &'a Suppressions,
    every_group: bool,
    traits: TraitTable,
    contexts: Contexts,
}

pub fn judge(
    facts: Facts,
    stacks: &Stacks,
    knowledge: &Knowledge,
    symbolizer: &Symbolizer,
    thresholds: Thresholds,
    suppressions: &Suppressions,
    every_group: bool,
) -> (Vec<Process>, Vec<Finding>) {
    let Facts { processes, traits, contexts } = facts;
    let judge =
        Judge { stacks, knowledge, symbolizer, thresholds, suppressions, every_group, contexts, traits };
    let (mut processes, objects): (Vec<_>, Vec<_>) = processes
        .into_par_iter()
        .map(|process| judge.process(process.load(&judge.contexts, thresholds, knowledge)))
        .unzip();
    let findings = findings::findings(&mut processes, &objects, stacks);
    (processes, findings)
}

impl Judge<'_> {
    fn process(&self, facts: ProcessFacts) -> (Process, Vec<LeakedObjects>) {
        let ProcessFacts { mut image, ended, ref growing, mut ownerships } = facts;
        let (knowledge, rule) =
            (self.knowledge, Rule { thresholds: self.thresholds, timeline: &image.timeline });
        let mut pools = pools::pools(&image, &ownerships, growing, knowledge, &rule);
        peaks::raise_reserves(&mut pools, &image.peaks);
        let resident = resident::resident(&image, &rule);
        pools::leave_out_handed_out_bytes(&mut image.sources, &ownerships, growing);
        self.leave_objects_out_of_arenas(&mut image.sources);
        let omitted = match self.every_group {
            true => Total::default(),
            false => omitted::omit(&image.sources, &mut ownerships, growing),
        };
        let mut paths = Paths::new(self, &image);
        let (mut groups, parts) = self.groups(&image, &ownerships, growing, &mut paths);
        let (parts, left_behind) = objects::exempt_code_left_behind(parts, &mut groups, self.knowledge);
        let mut objects = objects::leaked_objects(&parts, &mut groups);
        if !self.suppressions.is_empty() {
            let mut matcher = self.suppressions.matcher(self.stacks, self.symbolizer);
            suppressed::suppress(&mut groups, &image.sources, &mut matcher);
            objects.iter_mut().for_each(|each| each.groups.retain(|&group| groups[group].verdict.is_leak()));
        }
        let failures = self.failures(&image, &groups);
        let unread_device = notes::unread_device(&image, &groups);
        let process = Process {
            unread_device,
            exhaustion: self.exhaustion(&image, &failures, &groups),
            ended,
            run: image.header.run,
            job: None,
            launching: self.knowledge.launchers.part_of(&image.command),
            checked: image.exit_scan.is_some(),
            checked_at: image.interim_scan.map(|scan| scan.time),
            warmup: image.timeline.warmup(&self.thresholds),
            groups,
            omitted,
            holders: paths.holders,
            resident,
            pools,
            failures,
            devices: image.devices.iter().map(|(record, model)| Device::new(record, model.clone())).collect(),
            notes: [
                notes::notes(&image, ended, &self.thresholds),
                left_behind,
                Vec::from_iter(unread_device.map(String::from)),
                python::notes(&image),
                self.exempt_growth(&image, growing),
                Vec::from_iter(self.brief_growth(&image, growing)),
            ]
            .concat(),
            peaks: image.peaks.into_iter().map(|peak| self.peak(peak)).collect(),
            timeline: image.timeline,
            trace: image.path,
            header: image.header,
            outline: image.command.clone(),
            command: image.command,
            whole_command: image.whole_command,
            biases: image.biases,
        };
        (process, objects)
    }

    /// The groups in their final order, and the leaked ones that are parts of libraries' objects.
    fn groups(
        &self,
        image @ Image { sources, overheads, .. }: &Image,
        ownerships: &[Ownership],
        growing: &Growing,
        paths: &mut Paths,
    ) -> (Vec<Group>, Vec<Part>) {
        let mut groups =
            Grouping::expecting(ownerships.iter().filter(|ownership| ownership.has_blocks).count());
        for (index, (source, ownership)) in sources.iter().zip(ownerships).enumerate() {
            let growth = growing.sources.get(&index);
            if !ownership.has_blocks && growth.is_none() {
                continue;
            }
            for Share { verdict, total, exemption } in verdict::shares(index, source, ownership, growing) {
                let group = Group {
                    exemption: exemption.map(|rule| rule.name.as_str().into()),
                    cost: share(source.cost, total),
                    overhead: share(overheads.get(&index).copied(), total).unwrap_or(0),
                    holder: matches!(verdict, Verdict::Growing | Verdict::Reachable)
                        .then(|| paths.holder(index, growth))
                        .flatten(),
                    trend: growth.filter(|_| verdict == Verdict::Growing).map(|growth| growth.trend.clone()),
                    ..self.group(&source.call, ownership.origin, verdict, total)
                };
                groups.add(group, index);
            }
        }
        let (groups, firsts) = groups.finish();
        let parts = self.parts(&groups, &firsts, image, ownerships, growing);
        (groups, parts)
    }

    fn group(&self, call: &Call, origin: Origin, verdict: Verdict, total: Total) -> Group {
        let (api, location) = self.called(call, verdict.is_leak());
        let pool = match origin {
            Origin::Pool { pool, .. } => Some(pool.name.as_str().into()),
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
            estimated: call.is(Site::SAMPLED),
            cost: None,
            overhead: 0,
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

/// The bytes that fall to the objects of `total`, at the rate that was `measured`.
fn share(measured: Option<Total>, total: Total) -> Option<u64> {
    let measured = measured?;
    (u128::from(measured.bytes) * u128::from(total.objects) / u128::from(measured.objects)).try_into().ok()
}
