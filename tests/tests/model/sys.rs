//! The lock, and a kernel that orders nothing.

#[path = "../../../shim/src/sys/try_lock.rs"]
pub mod try_lock;

use crate::{Value, race};

#[derive(Clone, Copy, Debug)]
pub struct Errno(pub i32);

/// There is one file.
pub mod file {
    use super::Errno;
    use crate::atomic::{AtomicUsize, Ordering::Relaxed};
    use std::cell::Cell;

    const MOST_BYTES: usize = 128 << 10;

    thread_local!(static START: Cell<usize> = const { Cell::new(0) });
    static LENGTH: AtomicUsize = AtomicUsize::new(0);

    pub struct File;

    pub struct Status {
        pub st_ino: u64,
        pub st_size: i64,
    }

    impl File {
        pub fn create() -> File {
            START.set(crate::memory::allocate(MOST_BYTES, 8) as usize);
            File
        }

        pub fn open(_: &std::ffi::CStr, _: i32) -> Result<File, Errno> {
            Ok(File)
        }

        pub fn address(&self, offset: usize) -> usize {
            assert!(offset < MOST_BYTES);
            START.get() + offset
        }

        pub fn length(&self) -> usize {
            LENGTH.load(Relaxed)
        }

        pub fn status(&self) -> Result<Status, Errno> {
            Ok(Status { st_ino: 1, st_size: MOST_BYTES as i64 })
        }

        pub fn reserve(&self, offset: usize, length: usize) -> Result<(), Errno> {
            LENGTH.fetch_max(offset + length, Relaxed);
            Ok(())
        }

        pub fn append_zeros_to(&self, _: usize) -> Result<(), Errno> {
            unreachable!()
        }

        pub fn truncate(&self, _: usize) -> Result<(), Errno> {
            unreachable!()
        }
    }
}

pub mod memory {
    use super::{Errno, file::File};

    pub fn map(length: usize) -> Result<usize, Errno> {
        Ok(crate::memory::allocate(length, 16) as usize)
    }

    pub fn map_file(file: &File, offset: usize, _: usize) -> Result<usize, Errno> {
        Ok(file.address(offset))
    }

    pub unsafe fn unmap(_: usize, _: usize) {}

    pub fn set_huge_pages(_: usize, _: usize, _: bool) {}
}

pub mod procfs {
    pub fn address_space() -> Option<u64> {
        None
    }
}

pub mod sandbox {
    pub trait Storage {
        fn keep<T>(&self, value: T) -> Option<&'static T>;
    }
}

pub mod task {
    pub fn limit(_: u32) -> Result<u64, super::Errno> {
        Ok(libc::RLIM_INFINITY)
    }

    pub fn retry_for<T>(_: u64, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
        attempt()
    }
}

pub mod text {
    use crate::atomic::{AtomicU64, Ordering::Relaxed};

    /// Copies whole words into the file, where a reader may see each late.
    pub fn fill(to: &mut [u8], from: &[u8]) -> usize {
        for (to, from) in to.as_chunks_mut::<8>().0.iter_mut().zip(from.as_chunks().0) {
            // SAFETY: a payload is aligned.
            unsafe { AtomicU64::from_ptr(to.as_mut_ptr().cast()) }.store(u64::from_le_bytes(*from), Relaxed);
            *to = *from;
        }
        from.len()
    }
}

pub fn a_lock_lets_one_in_at_a_time() {
    race(
        || try_lock::TryLock::new(Value::new(0)),
        |flag, thread| {
            flag.try_lock().map(|value| value.0.set(value.0.get() + thread)).map_or(0, |()| thread)
        },
        |flag, added| {
            assert_ne!(added, [0, 0]);
            assert_eq!(flag.try_lock().unwrap().0.get(), added[0] + added[1]);
        },
    );
}
