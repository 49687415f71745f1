//! Every instruction is one aligned word, and distances count from its start.

use std::collections::BTreeSet;

use super::Code;

/// What `adrp` counts in, whatever the size of the kernel's pages.
const PAGE: u64 = 1 << 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Instruction {
    /// `adr` or `adrp`. A linker may turn the second into the first.
    Address { register: u32, value: u64 },
    /// `add` of up to 12 bits to a 64-bit register.
    Add { source: u32, offset: u64 },
    /// `b`, `b.cond`, `cbz`, `cbnz`, `tbz` or `tbnz`. Not `bl`, which calls.
    Branch { target: u64 },
}

impl Instruction {
    fn decode(word: u32, place: u64) -> Option<Instruction> {
        let field = |low: u32, bits: u32| word >> low & ((1 << bits) - 1);
        let signed = |low: u32, bits: u32| i64::from((word << (32 - low - bits)) as i32 >> (32 - bits));
        let branch = |words: i64| Instruction::Branch { target: place.wrapping_add_signed(4 * words) };
        let address = |from: u64, unit: u64| {
            let distance = signed(5, 19) << 2 | i64::from(field(29, 2));
            Instruction::Address {
                register: field(0, 5),
                value: from.wrapping_add_signed(distance * unit as i64),
            }
        };
        Some(match word {
            _ if word & 0x9f00_0000 == 0x1000_0000 => address(place, 1),
            _ if word & 0x9f00_0000 == 0x9000_0000 => address(place & !(PAGE - 1), PAGE),
            _ if word & 0xffc0_0000 == 0x9100_0000 => {
                Instruction::Add { source: field(5, 5), offset: field(10, 12).into() }
            }
            // b
            _ if word & 0xfc00_0000 == 0x1400_0000 => branch(signed(0, 26)),
            // b.cond, or cbz and cbnz
            _ if word & 0xff00_0000 == 0x5400_0000 || word & 0x7e00_0000 == 0x3400_0000 => {
                branch(signed(5, 19))
            }
            // tbz and tbnz
            _ if word & 0x7e00_0000 == 0x3600_0000 => branch(signed(5, 14)),
            _ => return None,
        })
    }
}

fn instructions(code: Code) -> impl Iterator<Item = Instruction> {
    code.bytes.as_chunks().0.iter().zip(0..).filter_map(move |(&word, index): (_, u64)| {
        Instruction::decode(u32::from_le_bytes(word), code.address.wrapping_add(4 * index))
    })
}

/// By `adr`, or by `adrp` and an `add` to its register. A compiler may put those two far apart and in
/// either order, so any such pair in the function counts.
pub fn takes_address(code: Code, sorted: &[u64]) -> bool {
    let distance_to_next = |from: u64| Some(sorted.get(sorted.partition_point(|&each| each < from))? - from);
    let mut pages = BTreeSet::new();
    for instruction in instructions(code) {
        let Instruction::Address { register, value } = instruction else { continue };
        match distance_to_next(value) {
            // `adrp` gives the start of a page for every address in it.
            Some(0) if value % PAGE != 0 => return true,
            Some(0..PAGE) if value % PAGE == 0 => _ = pages.insert((register, value)),
            _ => {}
        }
    }
    let completes = |instruction| {
        let Instruction::Add { source, offset } = instruction else { return false };
        let mut its_pages = pages.range((source, 0)..=(source, u64::MAX));
        its_pages.any(|(_, page)| distance_to_next(page + offset) == Some(0))
    };
    !pages.is_empty() && instructions(code).any(completes)
}

/// A conditional branch reaches at most 1 MiB, so plain ones count too. Each target is given once, or
/// the tail calls of one function would look like the ways into a cold part.
pub fn branch_targets(code: Code) -> Vec<u64> {
    let targets = instructions(code).filter_map(|instruction| match instruction {
        Instruction::Branch { target } => Some(target),
        _ => None,
    });
    BTreeSet::from_iter(targets).into_iter().collect()
}

#[cfg(test)]
mod tests {
    use gpuleak_format::Processor;

    use super::{Instruction::*, *};

    const START: u64 = 0x40_0ff0;

    fn with_code<T>(words: &[u32], ask: impl FnOnce(Code) -> T) -> T {
        let bytes = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
        ask(Code { processor: Processor::Aarch64, address: START, bytes: &bytes })
    }

    #[test]
    fn each_branch_reaches_both_ends_of_its_range() {
        for (word, distance) in [
            (0x15ff_ffff, (1 << 27) - 4), // b
            (0x1600_0000, -1 << 27),
            (0x547f_ffe1, (1 << 20) - 4), // b.ne
            (0x5480_0000, -1 << 20),      // b.eq
            (0xb47f_ffe3, (1 << 20) - 4), // cbz x3
            (0x3580_0003, -1 << 20),      // cbnz w3
            (0xb6fb_ffe3, (1 << 15) - 4), // tbz x3, 63
            (0x3704_0003, -1 << 15),      // tbnz w3, 0
        ] {
            let target = (1u64 << 32).wrapping_add_signed(distance);
            assert_eq!(Instruction::decode(word, 1 << 32), Some(Branch { target }), "{word:#x}");
        }
    }

    #[test]
    fn calls_and_other_sums_are_nothing() {
        // bl .+8; ret; paciasp; add w1, w1, 8; add x1, x1, 8, lsl 12; sub x1, x1, 8
        for word in [0x9400_0002, 0xd65f_03c0, 0xd503_233f, 0x1100_2021, 0x9140_2021, 0xd100_2021] {
            assert_eq!(Instruction::decode(word, START), None, "{word:#x}");
        }
    }

    #[test]
    fn a_target_counts_once() {
        // b .+0x100; b .+0xfc; cbz x0, .-8
        let targets = with_code(&[0x1400_0040, 0x1400_003f, 0xb4ff_ffc0], |code| code.branch_targets());
        assert_eq!(targets, [START, START + 0x100]);
    }

    #[test]
    fn an_address_is_a_page_and_an_offset_in_one_register() {
        const ADRP_X1: u32 = 0xb000_0021; // 5 pages on
        const ADRP_X1_BACK: u32 = 0xf0ff_ffe1; // 1 page back
        const ADR_X1: u32 = 0x1000_0081; // .+0x10, which is the start of a page
        const ADD_X1: u32 = 0x9104_8c20; // add x0, x1, 0x123
        const ADD_X2: u32 = 0x9104_8c40; // add x0, x2, 0x123
        const NOP: u32 = 0xd503_201f;
        let takes = |words: &[u32], address| with_code(words, |code| code.takes_address(&[address]));
        assert!(takes(&[ADRP_X1, NOP, ADD_X1], 0x40_5123));
        assert!(takes(&[ADD_X1, ADRP_X1_BACK, ADRP_X1], 0x3f_f123));
        assert!(takes(&[ADR_X1, ADD_X1], 0x40_1123));
        assert!(takes(&[NOP, ADR_X1], 0x40_1004));
        assert!(!takes(&[ADRP_X1, ADD_X2], 0x40_5123));
        assert!(!takes(&[ADRP_X1, ADD_X1], 0x40_5000));
        assert!(!takes(&[ADRP_X1, ADD_X1], 0x40_6123));
    }
}
