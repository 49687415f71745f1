//! `mmap`, `munmap`, `mremap`, `mprotect`, `madvise` and `sbrk`. glibc's own calls don't come through here.

use crate::arch::{Call, Outcome, page_size, syscall};
use crate::hooks::{self, export, export_system_calls};
use crate::loader::real::{self, Real};
use crate::record::local::local;
use crate::record::registry::{self, Change, Object, Space};
use crate::record::{self, Kind, Stamp, owner_flags};
use crate::store::side_stack::with_room;
use crate::sys;
use crate::unwind::own_stack;
use gpuleak_format::{Memory, Resident, Site};

export_system_calls! {
    mmap = libc::SYS_mmap => on_mmap;
    mmap64 = libc::SYS_mmap => on_mmap;
    munmap = libc::SYS_munmap => on_munmap;
    mremap = libc::SYS_mremap => on_mremap;
    mprotect = libc::SYS_mprotect => on_mprotect;
    madvise = libc::SYS_madvise => on_madvise;
}
export! { sbrk => on_sbrk; }

const FAILED: usize = usize::MAX;

/// For a call that comes while the real functions are being looked up. Its arguments begin at `first`.
pub fn ask_kernel(number: i64, call: &Call, first: usize) -> Outcome {
    // SAFETY: the program's own call, passed on.
    Outcome::give(match unsafe { syscall(number, core::array::from_fn(|index| call.arg(first + index))) } {
        error @ -4095..0 => {
            sys::set_errno(-error as i32);
            FAILED
        }
        result => result as usize,
    })
}

fn mapping(address: usize, length: usize, stamp: Stamp) -> Object {
    Object {
        extent: length.next_multiple_of(page_size()),
        readable: true,
        ..Object::new(address, length as u64, stamp)
    }
}

fn is_by_allocator(real: &Real, call: &Call) -> bool {
    let caller = &call.entry.return_address;
    real.allocator.dedicated.contains(caller)
        || (record::is_busy() && real.allocator.library.contains(caller))
}

/// The allocator's mappings are in no total, since its blocks are. `None` for a mapping of a file.
fn stamp_for(real: &Real, call: &Call, kind: Kind, anonymous: bool) -> Option<Stamp> {
    if is_by_allocator(real, call) {
        return Some(Stamp::UNCOUNTED);
    }
    let mut recorder = hooks::enter()?;
    let stack = recorder.stack(&call.entry)?;
    let owner = owner_flags(stack, local().within.get());
    // Most of what the driver maps is address space for the GPU, or memory that is traced as pinned.
    if owner & Site::DRIVER != 0 {
        return Some(Stamp::UNCOUNTED);
    }
    recorder.site_of(stack, &kind.with(owner)).filter(|_| anonymous)
}

extern "C" fn on_mmap(call: &Call) -> Outcome {
    let Some(real) = real::get() else { return ask_kernel(libc::SYS_mmap, call, 0) };
    let (length, protection, flags) = (call.arg(1), call.arg(2) as i32, call.arg(3) as i32);
    // Reserved ranges, code, and pieces put at a fixed place are usually known only by an offset.
    let searchable =
        protection & (libc::PROT_WRITE | libc::PROT_EXEC) == libc::PROT_WRITE && call.arg(0) == 0;
    let kind = Kind::new(b"mmap", Memory::Mapped).with(if searchable { 0 } else { Site::UNSEARCHABLE });
    let anonymous = flags & libc::MAP_ANONYMOUS != 0;
    let stamp = stamp_for(real, call, kind, anonymous);
    before_call(libc::SYS_mmap, call, 0);
    let sequence = registry::next_sequence();
    // SAFETY: the program's own call, passed on.
    let address =
        unsafe { (real.mmap)(call.arg(0), length, call.arg(2), call.arg(3), call.arg(4), call.arg(5)) };
    if let Some(mut recorder) = hooks::enter() {
        match (address, stamp) {
            (FAILED, Some(stamp)) if stamp != Stamp::UNCOUNTED && sys::errno() == libc::ENOMEM => {
                recorder.host_refused(stamp, length)
            }
            (FAILED, _) => {}
            (_, Some(stamp)) => recorder.add(Space::Mapping, mapping(address, length, stamp)),
            (_, None) => recorder.change(Change::Unmap {
                start: address,
                end: address + length.next_multiple_of(page_size()),
                sequence,
            }),
        }
        hooks::python::allocator::after_mapping(recorder.image, call.entry.return_address, length);
    } else if address == FAILED && anonymous && sys::errno() == libc::ENOMEM {
        hooks::refused_unrecorded();
    }
    Outcome::give(address)
}

extern "C" fn on_munmap(call: &Call) -> Outcome {
    let Some(real) = real::get() else { return ask_kernel(libc::SYS_munmap, call, 0) };
    let (start, length, sequence) = (call.arg(0), call.arg(1), registry::next_sequence());
    before_call(libc::SYS_munmap, call, 0);
    local().while_moving(|| {
        // SAFETY: the program's own call, passed on.
        let result = unsafe { (real.munmap)(start, length) };
        if result == 0
            && let Some(mut recorder) = hooks::enter()
        {
            recorder.change(Change::Unmap {
                start,
                end: start + length.next_multiple_of(page_size()),
                sequence,
            });
        }
        Outcome::give(result as usize)
    })
}

extern "C" fn on_mremap(call: &Call) -> Outcome {
    let Some(real) = real::get() else { return ask_kernel(libc::SYS_mremap, call, 0) };
    let (start, old_length, length, flags) = (call.arg(0), call.arg(1), call.arg(2), call.arg(3));
    let stamp = stamp_for(real, call, Kind::new(b"mremap", Memory::Mapped), true);
    let sequence = registry::next_sequence();
    local().while_moving(|| {
        // SAFETY: the program's own call, passed on.
        let address = unsafe { (real.mremap)(start, old_length, length, flags, call.arg(4)) };
        if address != FAILED
            && let (Some(stamp), Some(mut recorder)) = (stamp, hooks::enter())
        {
            let gone = if flags as i32 & libc::MREMAP_DONTUNMAP == 0 {
                old_length.next_multiple_of(page_size())
            } else {
                0
            };
            recorder.change(Change::Remap {
                start,
                end: start + gone,
                sequence,
                to: mapping(address, length, stamp),
            });
        }
        Outcome::give(address)
    })
}

extern "C" fn on_mprotect(call: &Call) -> Outcome {
    before_call(libc::SYS_mprotect, call, 0);
    real::get().map_or_else(|| ask_kernel(libc::SYS_mprotect, call, 0), |real| Outcome::jump(real.mprotect))
}

extern "C" fn on_madvise(call: &Call) -> Outcome {
    before_call(libc::SYS_madvise, call, 0);
    let Some(real) = real::get() else { return ask_kernel(libc::SYS_madvise, call, 0) };
    let empties = matches!(call.arg(2) as i32, libc::MADV_DONTNEED | libc::MADV_FREE)
        && call.arg(1) as u64 >= Resident::LARGE_RISE;
    // An allocator's teardown may give back all of a reserve, so this is the last sight of its use.
    let Some(mut recorder) = empties.then(hooks::enter).flatten() else {
        return Outcome::jump(real.madvise as usize);
    };
    with_room(|| {
        recorder.measure_resident();
        recorder.image.checkpoint()
    });
    // SAFETY: the program's own call, passed on.
    let release = || unsafe { (real.madvise)(call.arg(0), call.arg(1), call.arg(2)) };
    Outcome::give(recorder.image.checkpoints.work.leaving_out(release) as usize)
}

/// Looks out for a system call that makes memory unreadable, or makes it code. Its arguments begin at `first`.
#[inline(always)]
pub fn before_call(number: i64, call: &Call, first: usize) {
    const MADV_GUARD_INSTALL: i32 = 102;
    let arg = |index| call.arg(first + index);
    let hides = match number {
        libc::SYS_munmap => true,
        libc::SYS_mmap => arg(3) as i32 & libc::MAP_FIXED != 0,
        libc::SYS_mprotect => arg(2) as i32 & libc::PROT_READ == 0,
        libc::SYS_madvise => arg(2) as i32 == MADV_GUARD_INSTALL,
        _ => false,
    };
    if hides {
        own_stack::before_hiding(arg(0), arg(1));
    }
    if matches!(number, libc::SYS_mmap | libc::SYS_mprotect) && arg(2) as i32 & libc::PROT_EXEC != 0 {
        super::stacks::before_generated_code();
    }
}

/// What a program takes this way lies among the allocator's memory, and unlike that is a root.
extern "C" fn on_sbrk(call: &Call) -> Outcome {
    unsafe extern "C" {
        fn __sbrk(increment: isize) -> usize;
    }
    let increment = call.arg(0) as isize;
    let Some(real) = real::get().filter(|_| increment != 0) else {
        return Outcome::jump(__sbrk as *const () as usize);
    };
    let stamp = stamp_for(real, call, Kind::new(b"sbrk", Memory::Mapped).with(Site::UNSEARCHABLE), true);
    let sequence = registry::next_sequence();
    // SAFETY: the program's own call, passed on.
    let before = unsafe { (real.sbrk)(increment) };
    if let Some((stamp, mut recorder)) = stamp.zip(hooks::enter()).filter(|_| before != FAILED) {
        match usize::try_from(increment) {
            Ok(length) => {
                recorder.add(Space::Mapping, Object { extent: length, ..mapping(before, length, stamp) })
            }
            Err(_) => recorder.change(Change::Unmap {
                start: before.wrapping_add_signed(increment),
                end: before,
                sequence,
            }),
        }
    }
    Outcome::give(before)
}
