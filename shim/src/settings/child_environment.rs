//! The environment that a new program gets, where the one that it is given lacks something of the shim's.

use super::environment::{entries_of, name_in, value_in};
use super::inherited_filters;
use crate::loader;
use crate::store::loan::Loan;
use crate::sys::memory::unreadable;
use crate::sys::sandbox;
use crate::sys::text::file_name;

const PRELOAD: &str = "LD_PRELOAD";

/// The loader heeds the last of several.
fn preload_list(entries: impl Iterator<Item = &'static [u8]>) -> &'static [u8] {
    entries.filter_map(|entry| value_in(entry, PRELOAD)).last().unwrap_or_default()
}

pub fn preloads_shim(entries: impl Iterator<Item = &'static [u8]>) -> bool {
    let own = file_name(loader::shim_path().to_bytes());
    preload_list(entries).split(|byte| b": ".contains(byte)).any(|library| file_name(library) == own)
}

/// The list to pass in place of `given`, which lies in `loan`. `None` if `given` will do.
///
/// # Safety
/// `given` is what the program passes to `exec` as the environment.
pub unsafe fn amend(given: usize, loan: &mut Loan) -> Option<usize> {
    (sandbox::is_in_force() && !unreadable(given)).then_some(())?;
    // SAFETY: the caller vouches for the list.
    let entries = unsafe { entries_of(given) };
    preloads_shim(entries.clone()).then_some(())?;
    let filters = loan.take::<inherited_filters::Entry>(1)?.first_mut()?;
    inherited_filters::write(filters);
    let filters = filters.bytes().as_ptr() as usize;
    let others = entries.filter(|entry| name_in(entry) != Some(inherited_filters::VARIABLE.as_bytes()));
    loan.list(others.map(|entry| entry.as_ptr() as usize).chain([filters]))
}
