//! Reads the interpreter's values. Those that a code object refers to never change.

use super::layout::Layout;
use super::names;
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

/// # Safety
/// `object` is a live `str`.
pub unsafe fn text<'a>(layout: &Layout, object: usize, room: &'a mut [u8]) -> &'a [u8] {
    // SAFETY: the caller vouches for the object, and an aligned word with one byte of it can be read.
    layout.text(|address| unsafe { word(address) }, object, room)
}

/// Adds the names that a code object mentions to [`names`].
///
/// # Safety
/// `code` is a live code object.
pub unsafe fn note_names(layout: &Layout, code: usize, room: &mut [u8]) -> Option<()> {
    let room = room.get_mut(..names::LONGEST)?;
    // SAFETY: the caller vouches for the code, whose field is a tuple of strings.
    unsafe {
        let tuple = word(code + layout.head + layout.objects.code_names);
        let items = (tuple + layout.head + layout.objects.tuple_items..).step_by(8);
        items.take(word(tuple + layout.length())).for_each(|item| names::add(text(layout, word(item), room)));
    }
    Some(())
}

impl Layout {
    /// As much of a string as fits into `room`, as UTF-8. `word` reads at an aligned address.
    pub fn text<'a>(&self, word: impl Fn(usize) -> usize, object: usize, room: &'a mut [u8]) -> &'a [u8] {
        let state = word(object + self.text_state()) >> self.text.kind_bit;
        let (width, compact, ascii) = (state & 7, state & 8 != 0, state & 16 != 0);
        let fields = object + self.head + if compact && ascii { self.text.ascii } else { self.text.compact };
        // An instance of a subclass keeps its data apart.
        let data = if compact { fields } else { word(fields) };
        if data == 0 || !matches!(width, 1 | 2 | 4) {
            return &[];
        }
        let mut used = 0;
        for index in 0..word(object + self.length()) {
            let unit = data.wrapping_add(index * width);
            let point = (word(unit & !7) >> (unit % 8 * 8)) % (1 << (8 * width));
            let letter = char::from_u32(point as u32).unwrap_or(char::REPLACEMENT_CHARACTER);
            let Some(place) = room.get_mut(used..used + letter.len_utf8()) else { break };
            used += letter.encode_utf8(place).len();
        }
        room.get(..used).unwrap_or_default()
    }
}
