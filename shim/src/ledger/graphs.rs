//! Memory that belongs to a CUDA graph or to its executable, to which it has a `link`.

use super::{Ledger, Object, Space};
use crate::record::Shares;

#[derive(Clone, Copy)]
pub enum Step {
    HandOver {
        from: usize,
        to: usize,
    },
    Launch {
        owner: usize,
    },
    /// Memory that was never launched goes with its owner. The rest stays, under its `heir`.
    End {
        owner: usize,
        ticket: u64,
    },
}

impl Ledger {
    pub(super) fn graph_step(&mut self, step: Step, shares: &mut Shares) -> Option<()> {
        let (Step::HandOver { from: owner, .. } | Step::Launch { owner } | Step::End { owner, .. }) = step;
        self.edit_all(Space::Memory, |ledger, object| {
            match step {
                _ if object.link != owner => {}
                Step::HandOver { to, .. } => ledger.replace(Space::Memory, Object { link: to, ..object }),
                Step::Launch { .. } => ledger.replace(Space::Memory, Object { launched: true, ..object }),
                Step::End { ticket, .. } => {
                    if ledger.remove(Space::Memory, object.key, ticket, shares).is_some()
                        && let Some(stamp) = object.heir.filter(|_| object.launched)
                    {
                        shares.add(stamp, object.bytes as i64, 1);
                        ledger
                            .space_mut(Space::Memory)
                            .set(object.key, Object { stamp, link: 0, heir: None, ..object })?;
                    }
                }
            }
            Some(())
        })
    }
}
