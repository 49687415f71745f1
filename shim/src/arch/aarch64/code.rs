//! What a function's machine code refers to.
//!
//! An address takes two instructions, one for its page and one for the rest. They are paired in the order
//! in which they lie, so a few references are none, and a few are missed.

use crate::arch::Reference;

/// The `bits` of an instruction from `first` on, as a signed number.
fn signed(word: u32, first: u32, bits: u32) -> isize {
    ((word << (32 - first - bits)) as i32 >> (32 - bits)) as isize
}

/// The references in `code`, which lies at `start`.
pub fn references(code: &[u8], start: usize) -> impl Iterator<Item = Reference> {
    let mut addresses = [None::<usize>; 32];
    code.as_chunks().0.iter().zip((start..).step_by(4)).filter_map(move |(&bytes, at)| {
        let word = u32::from_le_bytes(bytes);
        let branch = |first, bits| at.wrapping_add_signed(4 * signed(word, first, bits));
        let distance = signed(word, 5, 19) << 2 | (word >> 29 & 3) as isize;
        let (target, source) = (word as usize % 32, (word >> 5) as usize % 32);
        let (address, is_whole) = match word >> 24 {
            0x94..=0x97 => return Some(Reference::Call(branch(0, 26))),
            0x14..=0x17 => return Some(Reference::Jump(branch(0, 26))),
            // `b.cond`, `cbz` and `cbnz`
            0x54 | 0x34 | 0x35 | 0xb4 | 0xb5 => return Some(Reference::Jump(branch(5, 19))),
            // `tbz` and `tbnz`
            0x36 | 0x37 | 0xb6 | 0xb7 => return Some(Reference::Jump(branch(5, 14))),
            // `adrp`, `adr` and `add`
            0x90 | 0xb0 | 0xd0 | 0xf0 => (Some((at & !0xfff).wrapping_add_signed(distance << 12)), false),
            0x10 | 0x30 | 0x50 | 0x70 => (Some(at.wrapping_add_signed(distance)), true),
            0x91 => {
                let offset = (word as usize >> 10 & 0xfff) << (12 * (word >> 22 & 1));
                (addresses[source].map(|page| page.wrapping_add(offset)), true)
            }
            // `mov` between registers
            0xaa if word & 0xe0_ffe0 == 0x3e0 => (addresses[(word >> 16) as usize % 32], false),
            // `ldr`. The `ldp` of an epilogue is left out, since the code after it has the older values.
            0xf8 | 0xf9 if word >> 22 & 1 != 0 => (None, false),
            _ => return None,
        };
        addresses[target] = address;
        address.filter(|_| is_whole).map(Reference::Address)
    })
}

#[cfg(test)]
mod tests {
    use super::references;
    use crate::arch::Reference::*;

    #[test]
    fn a_page_and_an_offset_make_an_address() {
        // adrp x1, .+0x2000; bl .-4; add x1, x1, #0x10; b.ne .+8; ldr x1, [x0]; add x1, x1, #0x10
        let words = [0xd000_0001u32, 0x97ff_ffff, 0x9100_4021, 0x5400_0041, 0xf940_0001, 0x9100_4021];
        let found: Vec<_> = references(words.map(u32::to_le_bytes).as_flattened(), 0x1100).collect();
        assert_eq!(found, [Call(0x1100), Address(0x3010), Jump(0x1114)]);
    }
}
