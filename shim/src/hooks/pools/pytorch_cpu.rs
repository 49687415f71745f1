//! PyTorch's tensors on the CPU, in a build that takes them from a mimalloc of its own, as on aarch64.

use super::named::{Name, Places};
use super::stand_in::Method;
use super::{Pool, not_hooked};
use crate::arch::Call;
use crate::loader::Library;
use crate::record::Kind;
use crate::sys::text::file_name;
use crate::trace::Trace;
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};
use gpuleak_format::Memory;

pub(super) const POOL: Pool = Pool { library: None, on_first_sight: Some(hook) };

static NAME: &[u8] = b"PyTorch CPU allocator";

const ALLOCATE: Name = b"_ZN3c109alloc_cpuEm";
const FREE: Name = b"_ZN3c108free_cpuEPv";
/// What other builds call.
const FROM_LIBC: Name = b"posix_memalign";

static ON_ALLOCATE: Method = Method { after: took, ..Method::of(&NAME) };
static ON_FREE: Method =
    Method { before: |call, _| _ = super::give_back(NAME, call.arg(0)), ..Method::of(&NAME) };

/// `libc10.so` is seen before the libraries that depend on it.
fn hook(trace: &Trace, library: &Library) {
    static HAS_POOL: AtomicBool = AtomicBool::new(false);
    let is_c10 = file_name(library.name()) == b"libc10.so";
    if !is_c10 && !HAS_POOL.load(SeqCst) {
        return;
    }
    let Some(places) = Places::relocated(library, &[ALLOCATE, FREE, FROM_LIBC]) else { return };
    if is_c10 && places.function(FROM_LIBC).is_some() {
        return;
    }
    HAS_POOL.store(true, SeqCst);
    let replaced = places.replace_pair((ALLOCATE, &ON_ALLOCATE), (FREE, &ON_FREE), 0);
    if replaced.is_none() || is_c10 && places.function(ALLOCATE).is_none() {
        not_hooked(trace, b"PyTorch's CPU allocator");
    }
}

fn took(call: &Call, block: usize, _: usize) {
    let kind = Kind { pool: NAME, ..Kind::new(b"c10::alloc_cpu", Memory::Host) };
    super::take(&call.entry, kind, block, call.arg(0));
}
