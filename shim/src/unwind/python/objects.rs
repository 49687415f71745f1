//! Reads the interpreter's values. Those that a code object refers to never change.

use super::layout::Layout;
use crate::arch::peek;
use crate::sys::memory::readable;
use crate::sys::text::c_bytes;

/// # Safety
/// The byte is readable.
#[inline(always)]
pub unsafe fn byte(address: usize) -> u8 {
    // SAFETY: the caller vouches for it.
    unsafe { (address as *const u8).read_volatile() }
}

/// # Safety
/// There is an `int` at `address`.
#[inline(always)]
pub unsafe fn int(address: usize) -> i32 {
    // SAFETY: the caller vouches for it.
    unsafe { (address as *const i32).read_volatile() }
}

/// # Safety
/// There is a pointer at `address`.
#[inline(always)]
pub unsafe fn word(address: usize) -> usize {
    // SAFETY: the caller vouches for it.
    unsafe { (address as *const usize).read_volatile() }
}

/// The type of the object at `address`, if there is one and it is the type of code objects. The
/// name is compared, since a program can have its own copy of the interpreter's variable.
pub fn code_type(layout: &Layout, address: usize) -> Option<usize> {
    // SAFETY: the word is found readable first.
    let checked = |address: usize| readable(address).then(|| unsafe { peek(address) });
    let its_type = checked(address.wrapping_add(layout.object_type()))?;
    let name = checked(its_type.wrapping_add(layout.type_name())).filter(|&name| readable(name))?;
    // SAFETY: what has the size of a code object there is a type, whose name is a C string.
    let is_code =
        checked(its_type + layout.type_size())? == layout.code.size && unsafe { c_bytes(name) } == b"code";
    is_code.then_some(its_type)
}

/// # Safety
/// `object` is a `bytes` that lives for `'a`.
pub unsafe fn bytes<'a>(layout: &Layout, object: usize) -> &'a [u8] {
    // SAFETY: the caller vouches for the object, whose data follows its fields.
    unsafe {
        core::slice::from_raw_parts((object + layout.bytes_data()) as _, peek(object + layout.length()))
    }
}

/// As much of a string as fits into `room`, as UTF-8.
///
/// # Safety
/// `object` is a live `str`.
pub unsafe fn text<'a>(layout: &Layout, object: usize, room: &'a mut [u8]) -> &'a [u8] {
    let mut used = 0;
    // SAFETY: the caller vouches for the object, whose data has `length` units of `width` bytes.
    let (data, width) = unsafe {
        let state = int(object + layout.text_state()) >> layout.text.kind_bit;
        let (width, compact, ascii) = (state as usize & 7, state & 8 != 0, state & 16 != 0);
        let fields =
            object + layout.head + if compact && ascii { layout.text.ascii } else { layout.text.compact };
        // An instance of a subclass keeps its data apart.
        let data = if compact { fields } else { peek(fields) };
        if data == 0 || !matches!(width, 1 | 2 | 4) {
            return &[];
        }
        (core::slice::from_raw_parts(data as *const u8, width * peek(object + layout.length())), width)
    };
    for unit in data.chunks_exact(width) {
        let point = unit.iter().rev().fold(0, |point, &byte| point << 8 | u32::from(byte));
        let letter = char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER);
        let Some(place) = room.get_mut(used..used + letter.len_utf8()) else { break };
        used += letter.encode_utf8(place).len();
    }
    room.get(..used).unwrap_or_default()
}
