//! The libraries that the process started with, and their symbols.
//!
//! The first allocation can come from inside any lock of libc's. `dlsym` and `dlerror` take several
//! of those, and allocate, so start-up reads the loader's tables by itself. Only if their layout is
//! unknown does it ask `dl_iterate_phdr`, whose lock is recursive.

use super::{Library, is_shim, list};
use crate::store::arena::{SPARSE, Slot};
use core::ffi::CStr;

/// Both parts are in the order in which the loader searches them. Neither is ever unloaded.
pub struct Initial {
    before_shim: &'static [Library],
    after_shim: &'static [Library],
    pub shim: &'static Library,
}

static INITIAL: Slot<Initial> = Slot::new();

/// The first call must come before the first `dlopen`, and does, since that allocates.
pub fn get() -> Option<&'static Initial> {
    INITIAL.get_or_set(|| {
        list::prepare();
        let all = SPARSE.collect(list::libraries().count(), list::libraries())?;
        let shim = all.iter().position(|library| is_shim(library.range().start))?;
        Some(Initial {
            before_shim: all.get(..shim)?,
            after_shim: all.get(shim + 1..)?,
            shim: all.get(shim)?,
        })
    })
}

impl Initial {
    /// The definition that follows the shim's. A shim that is not preloaded can come after libc,
    /// and then it is the nearest before.
    pub fn next(&self, name: &CStr) -> Option<usize> {
        let mut libraries = self.after_shim.iter().chain(self.before_shim.iter().rev());
        libraries.find_map(|library| library.own_symbol(name))
    }

    /// Whether another definition comes before the shim's.
    pub fn is_taken(&self, name: &CStr) -> bool {
        self.before_shim.iter().any(|library| library.own_symbol(name).is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_dlsym_on_plain_versioned_and_indirect_functions() {
        for name in [c"malloc", c"pthread_cond_wait", c"pthread_create", c"strlen", c"__tls_get_addr"] {
            // SAFETY: the name is a C string.
            let expected = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) } as usize;
            assert_eq!(get().unwrap().next(name), Some(expected), "{name:?}");
        }
        assert_eq!(get().unwrap().next(c"no_such_function"), None);
    }
}
