//! Notes on growth: which library rose within its bound, and whether a leak may be only loading.

use std::collections::BTreeMap;

use super::Judge;
use crate::facts::image::Image;
use crate::facts::owner::traits::Code;
use crate::facts::thresholds::BRIEF_WORK;
use crate::facts::thresholds::Thresholds;
use crate::facts::trend::{Growing, Growth};
use crate::knowledge::Role;
use crate::report::TrendLine;
use crate::symbolize::stacks::Node;
use crate::util::units::size;

/// More owners than this would bury the report's findings.
const MOST_NOTES: usize = 3;

impl Judge<'_> {
    /// A note for the owners that kept as much as would be a leak of the user's.
    pub(super) fn exempt_growth(&self, image: &Image, growing: &Growing) -> Vec<String> {
        let mut owners = BTreeMap::<_, (u64, f64)>::new();
        for (&index, (rule, growth)) in
            growing.exempt.iter().filter(|(_, (rule, _))| **rule != self.knowledge.exemptions.import)
        {
            let owner = self.owner(image.sources[index].call.stack.node).unwrap_or("A library");
            let (bytes, rate) = owners.entry((owner, rule.bytes(), rule.name.as_str())).or_default();
            let TrendLine { bytes_per_second, from, to, .. } = *growth.trend;
            *bytes = bytes.saturating_add((bytes_per_second * (to - from) as f64 / 1e9) as u64);
            *rate += bytes_per_second;
        }
        let mut owners: Vec<_> =
            owners.into_iter().filter(|(_, (bytes, _))| *bytes >= Thresholds::BYTES).collect();
        owners.sort_by_key(|(_, (bytes, _))| std::cmp::Reverse(*bytes));
        let note = |((owner, bound, rule), (bytes, rate)): ((&str, u64, &str), (u64, f64))| {
            format!(
                "{owner} kept {} more, at {} a second. Under {} that is no leak, by the exemption for {rule}. A longer run would show whether it levels off.",
                size(bytes),
                size(rate as u64),
                size(bound)
            )
        };
        owners.into_iter().take(MOST_NOTES).map(note).collect()
    }

    /// For growth that may be loading after all.
    pub(super) fn brief_growth(&self, image: &Image, growing: &Growing) -> Option<String> {
        let is_brief = |(&index, growth): (&usize, &Growth)| {
            image.sources[index].call.takes_host_memory() && growth.trend.to - growth.trend.from < BRIEF_WORK
        };
        (!growing.sources.is_empty() && growing.sources.iter().all(is_brief) && image.timeline.marks.is_empty() && !self.thresholds.all_loop).then(|| {
            "The growth took under a second, and nothing followed it. If the program collects that data on purpose, suppress the line.".into()
        })
    }

    /// The name of the innermost script or file that doesn't just allocate for its caller.
    fn owner(&self, node: Node) -> Option<&str> {
        self.stacks.places(node).find_map(|place| {
            let (traits, frame) =
                (self.traits.at(place.index()).first()?, self.stacks.frames_at(place).next()?);
            match traits.code {
                _ if traits.script.is_some() => frame.source?.rsplit('/').next(),
                Code::Known(Role::Helper | Role::Interpreter) => None,
                _ => Some(frame.file?.name.as_str()),
            }
        })
    }
}
