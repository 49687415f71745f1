//! Prints what `probe.h` prints: a tag, its address in the file and its line.

#[collapse_debuginfo(yes)]
macro_rules! probe {
    ($tag:literal) => {{
        let offset: usize;
        // SAFETY: it only computes addresses, in the registers that it declares.
        unsafe {
            std::arch::asm!("lea {0}, [rip]", "lea {1}, [rip + __ehdr_start]", "sub {0}, {1}", out(reg) offset, out(reg) _)
        };
        println!("{} {offset} {}", $tag, line!());
    }};
}

struct Store;

impl Store {
    #[inline(always)]
    fn reserve() {
        probe!("inlined");
    }
}

#[inline(never)]
fn fill() {
    Store::reserve();
}

fn main() {
    fill();
}
