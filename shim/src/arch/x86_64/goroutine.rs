//! How Go's `runtime.asmcgocall` leaves a goroutine's stack for the thread's.

use super::Rule;

/// The rule for a call that returns to `code`, if that is the way back to the goroutine:
/// `mov rdi, [rsp + offset]`, `mov rsi, [rdi + 8]` and a `sub`. One instruction may come first, to find
/// the thread's storage.
pub fn rule_by_code(code: &[u8]) -> Option<Rule> {
    const LONGEST_INSTRUCTION: usize = 9;
    (0..=LONGEST_INSTRUCTION).find_map(|start| match code.get(start..)? {
        &[0x48, 0x8b, 0x7c, 0x24, offset @ 0..0x80, 0x48, 0x8b, 0x77, 0x08, 0x48, 0x2b, ..] => {
            Some(Rule::GoSwitch { offset: offset.into() })
        }
        _ => None,
    })
}

/// A goroutine's innermost frame, from the word that the switch has saved: here its `bp`.
pub fn goroutine_frame(saved: usize, _top: usize) -> usize {
    saved
}
