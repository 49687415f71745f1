//! How much of one kind of memory may leak.

use std::str::FromStr;

use gpuleak_format::Memory;

use crate::report::{MEMORIES, memory_name};
use crate::total::Total;
use crate::units;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    pub memory: Memory,
    /// Bytes or, for handles, objects.
    pub limit: u64,
}

impl Budget {
    pub fn new(kind: &str, limit: &str) -> Result<Budget, String> {
        let kind = kind.trim();
        let is_named =
            |memory: &Memory| memory_name(*memory).eq_ignore_ascii_case(kind.trim_end_matches('s'));
        let memory = MEMORIES.into_iter().find(is_named).ok_or_else(|| {
            format!("`{kind}` is no kind of memory; those are {}", MEMORIES.map(memory_name).join(", "))
        })?;
        let limit = match memory {
            Memory::Handle => {
                limit.trim().parse().map_err(|_| format!("`{limit}` is no count of handles"))?
            }
            _ => units::bytes(limit)?,
        };
        Ok(Budget { memory, limit })
    }

    /// What a budget counts of `total`.
    pub fn amount(memory: Memory, total: Total) -> u64 {
        if memory == Memory::Handle { total.objects } else { total.bytes }
    }

    /// A budget of nothing doesn't allow blocks of no bytes either.
    pub fn allows(self, total: Total) -> bool {
        self.limit > 0 && Budget::amount(self.memory, total) <= self.limit
    }
}

impl FromStr for Budget {
    type Err = String;

    fn from_str(text: &str) -> Result<Budget, String> {
        let (kind, limit) = text.split_once('=').ok_or("a budget is KIND=SIZE, such as device=10MiB")?;
        Budget::new(kind, limit)
    }
}
