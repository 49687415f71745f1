//! Runs a seccomp filter, as the kernel would. The instructions are those of `seccomp_check_filter`.

use libc::{
    BPF_A, BPF_ABS, BPF_ADD, BPF_ALU, BPF_AND, BPF_DIV, BPF_IMM, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JGT, BPF_JMP,
    BPF_JSET, BPF_LD, BPF_LDX, BPF_LEN, BPF_LSH, BPF_MEM, BPF_MISC, BPF_MUL, BPF_NEG, BPF_OR, BPF_RET,
    BPF_RSH, BPF_ST, BPF_STX, BPF_SUB, BPF_X, BPF_XOR,
};

/// A `struct sock_filter`: 16 bits of code, 8 for each of two jumps, and 32 for a constant.
pub type Instruction = u64;

pub const fn instruction(code: u32, constant: u32) -> Instruction {
    code as u64 | (constant as u64) << 32
}

/// The filter's answer for a system call. `None` for a filter that the kernel would not take.
pub fn run(filter: &[Instruction], number: i64, args: &[usize; 6]) -> Option<u32> {
    const DATA_BYTES: u32 = 64;
    const TO_A: u32 = 0x80;
    // The words of `struct seccomp_data`. Any address in the shim will do for the call's.
    let data = |offset: u32| {
        let pair = match offset as usize / 8 {
            0 => number as u32 as usize | (crate::arch::AUDIT_ARCH as usize) << 32,
            1 => run as *const () as usize,
            index => *args.get(index - 2)?,
        };
        offset.is_multiple_of(4).then_some((pair >> (offset % 8 * 8)) as u32)
    };
    let (mut a, mut x, mut memory, mut next) = (0u32, 0u32, [0u32; 16], 0);
    // Jumps only go forward, so this ends.
    loop {
        let word = *filter.get(next)?;
        let (code, k) = (u32::from(word as u16), (word >> 32) as u32);
        let operand = if code & BPF_X == 0 { k } else { x };
        next += 1;
        match code & 7 {
            class @ (BPF_LD | BPF_LDX) => {
                *(if class == BPF_LD { &mut a } else { &mut x }) = match code & !7 {
                    BPF_ABS => data(k)?,
                    BPF_LEN => DATA_BYTES,
                    BPF_IMM => k,
                    BPF_MEM => *memory.get(k as usize)?,
                    _ => return None,
                }
            }
            BPF_ST => *memory.get_mut(k as usize)? = a,
            BPF_STX => *memory.get_mut(k as usize)? = x,
            BPF_ALU => a = calculate(code & 0xf0, a, operand)?,
            BPF_JMP if code & 0xf0 == BPF_JA => next += k as usize,
            BPF_JMP => {
                next += usize::from((word >> if holds(code & 0xf0, a, operand)? { 16 } else { 24 }) as u8)
            }
            BPF_RET => return Some(if code & BPF_A == 0 { k } else { a }),
            BPF_MISC if code & TO_A == 0 => x = a,
            _ => a = x,
        }
    }
}

fn calculate(operation: u32, a: u32, b: u32) -> Option<u32> {
    Some(match operation {
        BPF_ADD => a.wrapping_add(b),
        BPF_SUB => a.wrapping_sub(b),
        BPF_MUL => a.wrapping_mul(b),
        BPF_DIV => a.checked_div(b)?,
        BPF_AND => a & b,
        BPF_OR => a | b,
        BPF_XOR => a ^ b,
        BPF_LSH => a.wrapping_shl(b),
        BPF_RSH => a.wrapping_shr(b),
        BPF_NEG => a.wrapping_neg(),
        _ => return None,
    })
}

fn holds(test: u32, a: u32, b: u32) -> Option<bool> {
    Some(match test {
        BPF_JEQ => a == b,
        BPF_JGT => a > b,
        BPF_JGE => a >= b,
        BPF_JSET => a & b != 0,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn jump(test: u32, constant: u32, if_so: u64, if_not: u64) -> Instruction {
        instruction(BPF_JMP | test, constant) | if_so << 16 | if_not << 24
    }

    /// The `errno` that a thread gets for `getppid` with these arguments under this filter.
    fn kernel_errno(filter: Vec<Instruction>, args: [usize; 6]) -> u32 {
        let thread = std::thread::spawn(move || {
            let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr() as _ };
            // SAFETY: the filter binds this thread alone, and `getppid` ignores its arguments.
            unsafe {
                assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
                assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program), 0);
                -crate::arch::syscall(libc::SYS_getppid, args) as u32
            }
        });
        thread.join().unwrap()
    }

    #[test]
    fn agrees_with_the_kernel_on_random_filters() {
        let mut state = 12u64;
        let mut random = |below: u64| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 32) % below
        };
        let operations = [BPF_ADD, BPF_SUB, BPF_MUL, BPF_AND, BPF_OR, BPF_XOR, BPF_LSH, BPF_RSH];
        for _ in 0..200 {
            let mut filter = vec![
                instruction(BPF_LD | BPF_ABS, 0),
                jump(BPF_JEQ, libc::SYS_getppid as u32, 1, 0),
                instruction(BPF_RET, libc::SECCOMP_RET_ALLOW),
                instruction(BPF_ST, 3),
            ];
            for _ in 0..20 {
                let (source, small) = (random(2) as u32 * BPF_X, random(31) as u32 + 1);
                filter.push(match random(10) {
                    0 => instruction(BPF_LD | BPF_ABS, [4, 16, 20, 40, 60][random(5) as usize]),
                    1 => instruction(
                        [BPF_ST, BPF_STX, BPF_LD | BPF_MEM, BPF_LDX | BPF_MEM][random(4) as usize],
                        3,
                    ),
                    2 => instruction(BPF_MISC | (random(2) as u32 * 0x80), 0),
                    3 => jump(
                        [BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET][random(4) as usize] | source,
                        small,
                        random(3),
                        random(3),
                    ),
                    4 => instruction(
                        [BPF_ALU | BPF_DIV, BPF_ALU | BPF_NEG, BPF_LDX | BPF_IMM, BPF_LD | BPF_LEN]
                            [random(4) as usize],
                        small,
                    ),
                    _ => instruction(BPF_ALU | operations[random(8) as usize] | source, small),
                });
            }
            filter.extend([instruction(BPF_JMP | BPF_JA, 0); 2]);
            filter.extend([
                instruction(BPF_ALU | BPF_AND, 0xfff),
                instruction(BPF_ALU | BPF_OR, libc::SECCOMP_RET_ERRNO),
                instruction(BPF_RET | BPF_A, 0),
            ]);
            let args = [(); 6].map(|()| (random(1 << 32) << 32 | random(1 << 32)) as usize);
            assert_eq!(run(&filter, libc::SYS_getppid, &args).unwrap() & 0xfff, kernel_errno(filter, args));
        }
    }
}
