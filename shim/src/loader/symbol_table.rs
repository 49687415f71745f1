//! The symbols that a library doesn't export. They are in its file, unless that is stripped.

use super::Library;
use crate::store::scratch::Scratch;
use crate::sys::file::File;
use core::ffi::CStr;
use zerocopy::{FromBytes, IntoBytes};

const SYMBOL_TABLE: u32 = 2;
const FUNCTION: u64 = 2;
const BATCH: usize = 1 << 14;
const LONGEST_NAME: usize = 512;

fn read<T: FromBytes + IntoBytes>(file: &File, offset: u64) -> Option<T> {
    let mut value = T::new_zeroed();
    (file.read_at(value.as_mut_bytes(), offset as usize) == Ok(size_of::<T>())).then_some(value)
}

/// Visits each name of the functions that are `wanted`, with their address. A name ends at its first zero.
pub fn each_function(
    library: &Library,
    wanted: impl Fn(usize) -> bool,
    mut visit: impl FnMut(usize, &[u8]),
) -> Option<()> {
    let path = if library.name().is_empty() {
        c"/proc/self/exe"
    } else {
        // SAFETY: a name that isn't empty is a C string.
        unsafe { CStr::from_ptr(library.name_address as _) }
    };
    let file = File::open(path, libc::O_RDONLY).ok()?;
    let [.., sections, _, counts] = read::<[u64; 8]>(&file, 0)?;
    let section = |index: u64| read::<[u64; 8]>(&file, sections.wrapping_add(64 * index));
    let [_, _, _, start, length, link, ..] = (0..counts >> 32 & 0xffff)
        .map_while(section)
        .find(|[head, ..]| (head >> 32) as u32 == SYMBOL_TABLE)?;
    let [_, _, _, names, ..] = section(link & 0xffff_ffff)?;

    let mut batch = Scratch::filled(BATCH, [0u64; 3])?;
    for offset in (0..length as usize).step_by(size_of_val(&*batch)) {
        let count = file
            .read_at(batch.as_mut_bytes(), offset.wrapping_add(start as usize))
            .ok()
            .filter(|&count| count != 0)?;
        for &[head, value, _] in
            batch.iter().take(count.min(length as usize - offset) / size_of::<[u64; 3]>())
        {
            let address = library.bias.wrapping_add(value as usize);
            if head >> 32 & 15 == FUNCTION && wanted(address) {
                let mut name = [0; LONGEST_NAME];
                file.read_at(&mut name, names.wrapping_add(head & 0xffff_ffff) as usize).ok()?;
                visit(address, &name);
            }
        }
    }
    Some(())
}
