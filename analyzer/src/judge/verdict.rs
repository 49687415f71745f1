//! Where a verdict is decided.
//!
//! The facts have applied the bounds already, so the table has no numbers:
//!
//! | Memory | Its fact | Bound in |
//! |---|---|---|
//! | lost by the user's own code, even one block | `Owner::Program` | |
//! | lost by an installed library | `Owner::Runtime`, until it recurs or passes its bound | `knowledge/builtin.toml` |
//! | growth on the GPU, in handles, or held by the user's code | `Trend::Growing` from its limit on | `facts/thresholds.rs` |
//! | host growth that an installed library holds | `Trend::Exempt`, until it passes its bound | `knowledge/builtin.toml` |
//! | whatever a helper process leaves | `Owner::Runtime` | `knowledge/builtin.toml` |

use crate::facts::image::Source;
use crate::facts::owner::{Owner, Ownership};
use crate::facts::reachability::Reachability::{self, Indirect, Lost, Reachable, Unknown};
use crate::facts::trend::{Growing, Trend};
use crate::knowledge::Exemption;
use crate::report::{Group, Verdict};
use crate::util::total::Total;

/// The first row that fits holds.
#[rustfmt::skip]
pub fn verdict(reachability: Reachability, trend: Trend, owner: Owner) -> Verdict {
    match (reachability, trend, owner) {
        (Lost,      _,              Owner::Program) => Verdict::Lost,
        (Indirect,  _,              Owner::Program) => Verdict::Indirect,
        (_,         Trend::Growing, _             ) => Verdict::Growing,
        (_,         _,              Owner::Pool   ) => Verdict::Pool,
        (_,         _,              Owner::Runtime) => Verdict::Runtime,
        (_,         _,              Owner::Graph  ) => Verdict::Reachable,
        (_,         Trend::Exempt,  Owner::Program) => Verdict::Runtime,
        (Reachable, Trend::Level,   Owner::Program) => Verdict::Reachable,
        (Unknown,   Trend::Level,   Owner::Program) => Verdict::Unknown,
    }
}

/// Why a leak is none after all. These show only among a process's leaked groups, and in no one stack.
pub enum Waiver {
    /// A library made it along with one of its objects, and keeps it for itself. See `objects.rs`.
    LibraryState,
    /// A suppression matches it, or the lost block that leads to it. See `suppressed.rs`.
    Suppression,
}

pub fn waive(group: &mut Group, waiver: Waiver) {
    group.verdict = match waiver {
        Waiver::LibraryState => Verdict::Runtime,
        Waiver::Suppression => Verdict::Suppressed,
    };
}

/// Some of a source's blocks, with their verdict.
pub struct Share<'k> {
    pub verdict: Verdict,
    pub total: Total,
    /// The rule that makes them `runtime`.
    pub exemption: Option<&'k Exemption>,
}

/// Applies the table to the source with this index. No share is empty.
pub fn shares<'k>(
    index: usize,
    source: &Source,
    ownership: &Ownership<'k>,
    growing: &Growing<'k>,
) -> impl Iterator<Item = Share<'k>> {
    let trend = growing.trend(index);
    let share = move |(reachability, total)| {
        let verdict = verdict(reachability, trend, ownership.owner(reachability));
        let rule = match reachability {
            Lost | Indirect => ownership.exemption,
            Reachable | Unknown => growing.exemption(index),
        };
        Share { verdict, total, exemption: rule.filter(|_| verdict == Verdict::Runtime) }
    };
    // Teardown may have freed what grew, so all that is growing has one total, from the end of the work.
    let grown = growing.sources.get(&index).map(|growth| share((Reachable, growth.total)));
    let outstanding = source.outstanding.by_reachability().into_iter().filter(|(_, total)| !total.is_empty());
    let others = outstanding.map(share).filter(|share| share.verdict != Verdict::Growing);
    others.chain(grown.filter(|share| !share.total.is_empty()))
}
