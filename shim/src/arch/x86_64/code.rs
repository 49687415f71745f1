//! What a function's machine code refers to.
//!
//! Every offset is tried, with no decoding, so some references are none. Those lead to random
//! addresses, and a caller that looks for one particular target is not misled by them.

use crate::arch::Reference;

/// The references with a 32-bit distance in `code`, which lies at `start`.
pub fn references(code: &[u8], start: usize) -> impl Iterator<Item = Reference> {
    (1..code.len()).filter_map(move |at| {
        let (opcode, rest) = code.split_at_checked(at)?;
        let distance = i32::from_le_bytes(*rest.first_chunk()?);
        let target = (start + at + 4).wrapping_add_signed(distance as isize);
        match opcode {
            [.., 0xe8] => Some(Reference::Call(target)),
            [.., 0xe9] | [.., 0x0f, 0x80..=0x8f] => Some(Reference::Jump(target)),
            [.., 0x8d, operands] if operands & 0xc7 == 5 => Some(Reference::Address(target)),
            _ => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::{Reference::*, *};

    #[test]
    fn distances_count_from_the_end_of_the_instruction() {
        let code = b"\x48\x8d\x35\x10\0\0\0\xe8\xf4\xff\xff\xff\x0f\x85\x01\0\0\0\xe9\0\0\0\0\xe8\0";
        let found: Vec<_> = references(code, 0x1000).collect();
        assert_eq!(found, [Address(0x1017), Call(0x1000), Jump(0x1013), Jump(0x1017)]);
    }
}
