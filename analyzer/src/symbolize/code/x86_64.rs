//! Instructions aren't decoded. Every offset is tried, and stray bytes lead to random addresses.

use memchr::memchr_iter;

use super::Code;

const LEA: u8 = 0x8d;
const TWO_BYTE_OPCODE: u8 = 0x0f;

/// By `lea disp32(%rip), %reg`.
pub fn takes_address(code: Code, sorted: &[u64]) -> bool {
    let is_rip_relative = |operands| operands & 0b1100_0111 == 0b0000_0101;
    targets(code, LEA, is_rip_relative).any(|target| sorted.binary_search(&target).is_ok())
}

/// Those of conditional jumps, which reach 2 GiB.
pub fn branch_targets(code: Code) -> Vec<u64> {
    targets(code, TWO_BYTE_OPCODE, |opcode| matches!(opcode, 0x80..=0x8f)).collect()
}

/// Of all that reads as `first`, a second byte, and a 32-bit distance from the instruction's end.
fn targets(code: Code, first: u8, is_second: impl Fn(u8) -> bool) -> impl Iterator<Item = u64> {
    memchr_iter(first, code.bytes).filter_map(move |offset| {
        let &[_, second, a, b, c, d] = code.bytes[offset..].first_chunk()?;
        let end = code.address.wrapping_add(offset as u64 + 6);
        is_second(second).then(|| end.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into()))
    })
}

#[cfg(test)]
mod tests {
    use gpuleak_format::Processor;

    use super::*;

    #[test]
    fn distances_count_from_the_end_of_the_instruction() {
        // lea 0x10(%rip), %rsi; jne .-1; jmp .+5; and a jump that is cut short
        let bytes = b"\x48\x8d\x35\x10\0\0\0\x0f\x85\xf9\xff\xff\xff\xe9\0\0\0\0\x0f\x84\0";
        let code = Code { processor: Processor::X86_64, address: 0x1000, bytes };
        assert!(code.takes_address(&[0x1017]) && !code.takes_address(&[0x1010, 0x1018]));
        assert_eq!(code.branch_targets(), [0x1006]);
    }
}
