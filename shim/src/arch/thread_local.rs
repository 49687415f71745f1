//! Thread-local variables that are safe to use inside `malloc`.
//!
//! `thread_local!` would go through `__tls_get_addr`, which can allocate. These use the initial-exec
//! model, and have neither a constructor nor a destructor.

/// Declares a function that returns the calling thread's value of a type. The value starts as all
/// zeros, which must be valid for the type. The name must be unique in the crate.
macro_rules! per_thread {
    ($(#[$attribute:meta])* $visibility:vis fn $name:ident() -> &$type:ty;) => {
        core::arch::global_asm!(
            ".pushsection .tbss,\"awT\",@nobits",
            ".balign {align}",
            concat!(".globl gpuleak_tls_", stringify!($name)),
            concat!(".hidden gpuleak_tls_", stringify!($name)),
            concat!("gpuleak_tls_", stringify!($name), ": .zero {bytes}"),
            ".popsection",
            align = const align_of::<$type>(),
            bytes = const size_of::<$type>(),
        );

        $(#[$attribute])*
        #[inline(always)]
        $visibility fn $name() -> &'static $type {
            // SAFETY: the offset in the GOT and the thread pointer are always valid, and lead to this
            // thread's copy, which has the type's size and alignment. A reference to cells can't be
            // sent to another thread, so it doesn't outlive this one.
            unsafe { &*($crate::arch::thread_place!($name) as *const $type) }
        }
    };
}
pub(crate) use per_thread;

per_thread! {
    fn anchor() -> &core::cell::Cell<u128>;
}

/// An address in the calling thread's storage. It identifies the thread without a system call.
#[inline(always)]
pub fn thread_address() -> usize {
    anchor().as_ptr() as usize
}
