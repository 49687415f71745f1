//! Memory that belongs to a CUDA graph or to its executable, to which it has a `link`.

use super::{Object, Registry, Space};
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
        sequence: u64,
    },
}

impl Registry {
    pub(super) fn graph_step(&mut self, step: Step, shares: &mut Shares) -> Option<()> {
        let (Step::HandOver { from: owner, .. } | Step::Launch { owner } | Step::End { owner, .. }) = step;
        self.edit_all(Space::Memory, |registry, object| {
            match step {
                _ if object.link != owner => {}
                Step::HandOver { to, .. } => registry.replace(Space::Memory, Object { link: to, ..object }),
                Step::Launch { .. } => registry.replace(Space::Memory, Object { launched: true, ..object }),
                Step::End { sequence, .. } => {
                    if registry.remove(Space::Memory, object.key, sequence, shares).is_some()
                        && let Some(stamp) = object.heir.filter(|_| object.launched)
                    {
                        shares.add(stamp, object.bytes as i64, 1);
                        registry
                            .space_mut(Space::Memory)
                            .set(object.key, Object { stamp, link: 0, heir: None, ..object })?;
                    }
                }
            }
            Some(())
        })
    }
}
