//! Every instruction is one aligned word, and distances count from its start.

use std::collections::BTreeSet;

use self::Instruction::*;
use super::Code;

/// What `adrp` counts in, whatever the size of the kernel's pages.
const PAGE: u64 = 1 << 12;
/// A call keeps the registers from this one on.
const FIRST_KEPT: u32 = 19;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Instruction {
    /// `adr` or `adrp`. A linker may turn the second into the first.
    Address {
        register: u32,
        value: u64,
    },
    /// `add` of up to 12 bits to a 64-bit register.
    Add {
        register: u32,
        source: u32,
        offset: u64,
    },
    /// `b`, or one of `b.cond`, `cbz`, `cbnz`, `tbz` and `tbnz`.
    Branch {
        target: u64,
        is_conditional: bool,
    },
    /// `bl` or `blr`.
    Call,
    /// `ret` or `br`.
    Leave,
    Other,
}

impl Instruction {
    fn decode(word: u32, place: u64) -> Instruction {
        let field = |low: u32, bits: u32| word >> low & ((1 << bits) - 1);
        let signed = |low: u32, bits: u32| i64::from((word << (32 - low - bits)) as i32 >> (32 - bits));
        let branch = |words: i64, is_conditional| Branch {
            target: place.wrapping_add_signed(4 * words),
            is_conditional,
        };
        let address = |from: u64, unit: u64| {
            let distance = signed(5, 19) << 2 | i64::from(field(29, 2));
            Address { register: field(0, 5), value: from.wrapping_add_signed(distance * unit as i64) }
        };
        let is = |mask: u32, bits: u32| word & mask == bits;
        match () {
            _ if is(0x9f00_0000, 0x1000_0000) => address(place, 1),
            _ if is(0x9f00_0000, 0x9000_0000) => address(place & !(PAGE - 1), PAGE),
            _ if is(0xffc0_0000, 0x9100_0000) => {
                Add { register: field(0, 5), source: field(5, 5), offset: field(10, 12).into() }
            }
            _ if is(0xfc00_0000, 0x1400_0000) => branch(signed(0, 26), false),
            // b.cond, or cbz and cbnz
            _ if is(0xff00_0000, 0x5400_0000) || is(0x7e00_0000, 0x3400_0000) => branch(signed(5, 19), true),
            // tbz and tbnz
            _ if is(0x7e00_0000, 0x3600_0000) => branch(signed(5, 14), true),
            // Those through a register, with or without pointer authentication, differ in one bit.
            _ if is(0xfc00_0000, 0x9400_0000) || is(0xfe20_0000, 0xd620_0000) => Call,
            _ if is(0xfe20_0000, 0xd600_0000) => Leave,
            _ => Other,
        }
    }

    /// `None` outside the function.
    fn at(code: Code, place: u64) -> Option<Instruction> {
        let offset = usize::try_from(place.checked_sub(code.address)?).ok()?;
        Some(Instruction::decode(u32::from_le_bytes(*code.bytes.get(offset..)?.first_chunk()?), place))
    }
}

/// Each with its place.
fn instructions(code: Code) -> impl Iterator<Item = (u64, Instruction)> {
    code.bytes.as_chunks().0.iter().zip(0..).map(move |(&word, index): (_, u64)| {
        let place = code.address.wrapping_add(4 * index);
        (place, Instruction::decode(u32::from_le_bytes(word), place))
    })
}

/// By `adr`, or by `adrp` and an `add` to its register. A compiler may put those two far apart, and one
/// function pairs many pages with many offsets. So each path from an `adrp` is followed while the register
/// may still have its page.
pub fn takes_address(code: Code, sorted: &[u64]) -> bool {
    let distance_to_next = |from: u64| Some(sorted.get(sorted.partition_point(|&each| each < from))? - from);
    let mut paths = Vec::new();
    for (place, instruction) in instructions(code) {
        let Address { register, value } = instruction else { continue };
        match distance_to_next(value) {
            // `adrp` gives the start of a page for every address in it.
            Some(0) if value % PAGE != 0 => return true,
            Some(0..PAGE) if value % PAGE == 0 => paths.push((place.wrapping_add(4), register, value)),
            _ => {}
        }
    }
    let mut seen = BTreeSet::new();
    while let Some(path @ (place, holder, page)) = paths.pop() {
        let Some(instruction) = Instruction::at(code, place).filter(|_| seen.insert(path)) else { continue };
        let goes_on = match instruction {
            Add { source, offset, .. } if source == holder && distance_to_next(page + offset) == Some(0) => {
                return true;
            }
            Add { register, .. } | Address { register, .. } => register != holder,
            Branch { target, is_conditional } => {
                paths.push((target, holder, page));
                is_conditional
            }
            Call => holder >= FIRST_KEPT,
            Leave => false,
            Other => true,
        };
        paths.extend(goes_on.then_some((place.wrapping_add(4), holder, page)));
    }
    false
}

/// A conditional branch reaches at most 1 MiB, so plain ones count too. Each target is given once, or
/// the tail calls of one function would look like the ways into a cold part.
pub fn branch_targets(code: Code) -> Vec<u64> {
    let targets = instructions(code).filter_map(|(_, instruction)| match instruction {
        Branch { target, .. } => Some(target),
        _ => None,
    });
    BTreeSet::from_iter(targets).into_iter().collect()
}

#[cfg(test)]
mod tests {
    use gpuleak_format::Processor;

    use super::*;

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
            let is_conditional = word >> 28 != 1;
            assert_eq!(Instruction::decode(word, 1 << 32), Branch { target, is_conditional }, "{word:#x}");
        }
    }

    #[test]
    fn calls_and_returns_are_no_branches_and_other_sums_are_nothing() {
        let decode = |words: [u32; 3]| words.map(|word| Instruction::decode(word, START));
        // bl .+8; blr x2; blraaz x2
        assert_eq!(decode([0x9400_0002, 0xd63f_0040, 0xd63f_085f]), [Call; 3]);
        // ret; retaa; br x16
        assert_eq!(decode([0xd65f_03c0, 0xd65f_0bff, 0xd61f_0200]), [Leave; 3]);
        // add w1, w1, 8; add x1, x1, 8, lsl 12; sub x1, x1, 8
        assert_eq!(decode([0x1100_2021, 0x9140_2021, 0xd100_2021]), [Other; 3]);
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
        const ADRP_X19: u32 = 0xb000_0033;
        const ADD_X19: u32 = 0x9104_8e60; // add x0, x19, 0x123
        const CALL: u32 = 0x9400_0040;
        const SKIP_ONE: u32 = 0x1400_0002;
        const MAY_SKIP_ONE: u32 = 0xb400_0040; // cbz x0
        const BACK_TWO: u32 = 0x17ff_fffe;
        const NOP: u32 = 0xd503_201f;
        let takes = |words: &[u32], address| with_code(words, |code| code.takes_address(&[address]));
        assert!(takes(&[ADRP_X1, NOP, ADD_X1], 0x40_5123));
        assert!(takes(&[ADD_X1, ADRP_X1_BACK, BACK_TWO], 0x3f_f123));
        assert!(takes(&[ADRP_X1, MAY_SKIP_ONE, ADRP_X1_BACK, ADD_X1], 0x40_5123));
        assert!(takes(&[ADRP_X19, CALL, ADD_X19], 0x40_5123));
        assert!(takes(&[ADR_X1, ADD_X1], 0x40_1123));
        assert!(takes(&[NOP, ADR_X1], 0x40_1004));
        assert!(!takes(&[ADRP_X1, ADRP_X1_BACK, ADD_X1], 0x40_5123));
        assert!(!takes(&[ADRP_X1, SKIP_ONE, ADD_X1, NOP], 0x40_5123));
        assert!(!takes(&[ADRP_X1, CALL, ADD_X1], 0x40_5123));
        assert!(!takes(&[ADRP_X1, NOP, NOP, BACK_TWO], 0x40_5123));
        assert!(!takes(&[ADRP_X1, ADD_X2], 0x40_5123));
        assert!(!takes(&[ADRP_X1, ADD_X1], 0x40_5000));
        assert!(!takes(&[ADRP_X1, ADD_X1], 0x40_6123));
    }
}
