//! How much of one kind of memory may leak.

use gpuleak_format::Memory;

use crate::report::{MEMORIES, memory_name};
use crate::util::total::Total;
use crate::util::units;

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
            Memory::Handle => units::count(limit, 0..=u64::MAX)?,
            _ => units::bytes(limit)?,
        };
        Ok(Budget { memory, limit })
    }

    pub fn list(text: &str) -> Result<Vec<Budget>, String> {
        list(text, Budget::new)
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

/// Reads `host=1k,device=2MiB`. A comma before a digit is within a number, and that is refused as a whole.
pub(super) fn list<T>(text: &str, new: fn(&str, &str) -> Result<T, String>) -> Result<Vec<T>, String> {
    let is_in_number = |at: usize| text[at + 1..].trim_start().starts_with(|c: char| c.is_ascii_digit());
    let ends = text.match_indices(',').map(|(at, _)| at).filter(|&at| !is_in_number(at));
    let (mut budgets, mut start) = (Vec::new(), 0);
    for end in ends.chain([text.len()]) {
        let (kind, limit) =
            text[start..end].split_once('=').ok_or("a budget is KIND=SIZE, such as device=10MiB")?;
        budgets.push(new(kind, limit)?);
        start = end + 1;
    }
    Ok(budgets)
}
