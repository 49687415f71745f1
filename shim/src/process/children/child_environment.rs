//! The environment that a new program gets, where the one that it is given lacks something of the shim's.

use crate::loader;
use crate::settings::environment::{self, entries_of, name_in, value_in};
use crate::settings::{OUT_VARIABLE, inherited_filters};
use crate::store::arena::{SPARSE, Slot};
use crate::store::exec_buffer::ExecBuffer;
use crate::sys::memory::unreadable;
use crate::sys::sandbox;
use crate::sys::text::{file_name, number};
use gpuleak_format::{FOLLOW_VARIABLE, RUN_VARIABLE};

const PRELOAD: &str = "LD_PRELOAD";

/// The loader heeds the last of several.
fn preload_list(entries: impl Iterator<Item = &'static [u8]>) -> &'static [u8] {
    entries.filter_map(|entry| value_in(entry, PRELOAD)).last().unwrap_or_default()
}

pub fn preloads_shim(entries: impl Iterator<Item = &'static [u8]>) -> bool {
    let own = file_name(loader::shim_path().to_bytes());
    preload_list(entries).split(|byte| b": ".contains(byte)).any(|library| file_name(library) == own)
}

/// Where children are followed: the shim's variables, each ended by a NUL. They are copies, since a program
/// may write its title over its environment.
static VARIABLES: Slot<&[u8]> = Slot::new();

pub fn remember() -> Option<()> {
    (environment::variable(FOLLOW_VARIABLE)? == b"1").then_some(())?;
    let ours = environment::given().filter(|entry| entry.starts_with(b"GPULEAK_") && !is_filters(entry));
    let bytes = ours.flat_map(|entry| entry.iter().copied().chain([0]));
    VARIABLES.get_or_set(|| SPARSE.collect(bytes.clone().count(), bytes)).map(drop)
}

fn is_filters(entry: &[u8]) -> bool {
    value_in(entry, inherited_filters::VARIABLE).is_some()
}

/// `None` for a pointer that will make the call fail.
///
/// # Safety
/// `list` is what the program passes to `exec` as the environment.
unsafe fn checked(list: usize) -> Option<impl Iterator<Item = &'static [u8]> + Clone> {
    // SAFETY: the caller vouches for the list.
    (list == 0 || !unreadable(list)).then(|| unsafe { entries_of(list) })
}

/// Where a program with some environment would leave its trace.
#[derive(PartialEq, Eq)]
pub enum Standing {
    InRun,
    /// It is the main program of a `gpuleak run` of its own.
    OtherRun,
    Outside,
}

/// # Safety
/// `list` is what is passed to `exec` as the environment.
pub unsafe fn standing(list: usize) -> Standing {
    // SAFETY: the caller vouches for the list.
    let Some((entries, settings)) = unsafe { checked(list) }.zip(crate::settings::get()) else {
        return Standing::Outside;
    };
    let value = |name| entries.clone().find_map(|entry| value_in(entry, name));
    match value(RUN_VARIABLE).and_then(|run| number(run.split(|&byte| byte == b':').next()?, 16)) {
        Some(run) if run != settings.lineage.run => Standing::OtherRun,
        Some(_) if preloads_shim(entries.clone()) && value(OUT_VARIABLE) == Some(settings.folder()) => {
            Standing::InRun
        }
        _ => Standing::Outside,
    }
}

/// The list to pass in place of `given`, which lies in `buffer`. `None` if `given` will do.
///
/// # Safety
/// `given` is what the program passes to `exec` as the environment.
pub unsafe fn amend(given: usize, may_follow: bool, buffer: &mut ExecBuffer) -> Option<usize> {
    // SAFETY: the caller vouches for the list.
    let (entries, standing) = unsafe { (checked(given)?, standing(given)) };
    let declines =
        entries.clone().any(|entry| value_in(entry, FOLLOW_VARIABLE).is_some_and(|value| value != b"1"));
    let variables = VARIABLES.get().filter(|_| may_follow && !declines && standing != Standing::OtherRun);
    let ours = variables.copied().unwrap_or_default().split(|&byte| byte == 0).filter(|own| !own.is_empty());
    let missing = ours.filter(|own| entries.clone().all(|entry| name_in(entry) != name_in(own)));

    let (mut preload, mut filters) = (None, None);
    let preloaded = preloads_shim(entries.clone());
    if variables.is_some() && !preloaded {
        let others = preload_list(entries.clone());
        let colon: &[u8] = if others.is_empty() { b"" } else { b":" };
        let parts = [PRELOAD.as_bytes(), b"=", loader::shim_path().to_bytes(), colon, others];
        preload = Some(buffer.list(parts.into_iter().flatten().copied())?);
    }
    if sandbox::is_in_force() && (preloaded || preload.is_some()) {
        let entry = buffer.take::<inherited_filters::Entry>(1)?.first_mut()?;
        inherited_filters::write(entry);
        filters = Some(entry.bytes().as_ptr() as usize);
    }
    if preload.or(filters).is_none() && missing.clone().next().is_none() {
        return None;
    }
    let is_replaced = |entry: &[u8]| {
        (preload.is_some() && value_in(entry, PRELOAD).is_some()) || (filters.is_some() && is_filters(entry))
    };
    let kept = entries.clone().filter(|entry| !is_replaced(entry));
    buffer.list(kept.chain(missing).map(|entry| entry.as_ptr() as usize).chain(preload).chain(filters))
}
