//! How much some groups come to. Memory is measured, and handles are counted.

use std::iter::Sum;

use gpuleak_format::Memory;

use super::{Finding, Group, Report};
use crate::util::total::saturating_sum;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    pub bytes: u64,
    pub handles: u64,
    /// What handles take on the card.
    pub cost: u64,
    /// The bytes of views, which are counted at their owners.
    pub viewed: u64,
}

impl Amount {
    pub fn of<'g>(groups: impl IntoIterator<Item = &'g Group>) -> Amount {
        let one = |group: &Group| Amount {
            bytes: group.counted().bytes,
            handles: if group.memory == Memory::Handle { group.total.objects } else { 0 },
            cost: group.cost.unwrap_or(0),
            viewed: if group.view { group.total.bytes } else { 0 },
        };
        groups.into_iter().map(one).sum()
    }

    /// Its memory together with what its handles cost.
    pub fn weight(self) -> u64 {
        self.bytes.saturating_add(self.cost)
    }

    /// What amounts are put in order by.
    pub fn magnitude(self) -> (u64, u64, u64) {
        (self.weight(), self.viewed, self.handles)
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Amount>>(amounts: I) -> Amount {
        amounts.fold(Amount::default(), |sum, each| Amount {
            bytes: sum.bytes.saturating_add(each.bytes),
            handles: sum.handles.saturating_add(each.handles),
            cost: sum.cost.saturating_add(each.cost),
            viewed: sum.viewed.saturating_add(each.viewed),
        })
    }
}

impl Finding {
    /// The amount of some of its groups. The handles inside a library's object are not the user's to count.
    pub fn amount_of<'g>(&self, groups: impl IntoIterator<Item = &'g Group>) -> Amount {
        match Amount::of(groups) {
            amount if self.object.is_some() && amount.bytes != 0 => Amount { handles: 0, ..amount },
            amount => amount,
        }
    }
}

impl Report {
    pub fn amount(&self, finding: &Finding) -> Amount {
        finding.amount_of(self.members(finding).map(|(_, group)| group))
    }

    /// What a finding's blocks take beyond their size.
    pub fn overhead(&self, finding: &Finding) -> u64 {
        saturating_sum(self.members(finding).map(|(_, group)| group.overhead))
    }

    pub fn leaked(&self) -> Amount {
        self.findings.iter().map(|finding| self.amount(finding)).sum()
    }

    /// The bytes that are outstanding and no leak.
    pub fn held(&self) -> u64 {
        let listed =
            Amount::of(self.groups().map(|(_, group)| group).filter(|group| !group.verdict.is_leak()));
        saturating_sum(self.processes.iter().map(|process| process.omitted.bytes).chain([listed.weight()]))
    }
}
