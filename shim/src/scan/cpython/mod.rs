//! Reads CPython's objects while every thread is stopped.
//!
//! Nothing here calls into the interpreter, not even `tp_traverse`, and nothing is written. A thread
//! may have been stopped in the middle of a change, so each read is guarded and each length bounded:
//! the worst that a half-made object can do is to be misread.

mod dicts;
mod frames;
mod references;
mod types;

use super::areas::{Areas, Use};
use super::reader::Reader;
use crate::arch::prefetch;
use crate::store::scratch::Scratch;
use crate::unwind::python::layout::Layout;
use core::cell::Cell;
use core::ops::Range;
pub use references::{Link, Reference};
pub use types::{Kind, Type};

/// Objects lie scattered, so a loop over them asks for each so many steps before it reads it.
pub const AHEAD: usize = 6;
/// No container is taken to be longer.
const MOST_ITEMS: usize = 1 << 31;
/// From 3.14 on the low bits of a frame's references say how they are counted.
const TAGS: usize = 3;

/// Memory that only looks like a container has any length, and would lead to all that lies behind it.
/// So a container ends at the first word for which this is false.
#[inline(always)]
fn can_be_item(word: usize) -> bool {
    const ADDRESS_BITS: u32 = 52;
    word.is_multiple_of(8) && crate::arch::untagged(word) >> ADDRESS_BITS == 0
}

pub struct Heap<'a> {
    reader: &'a Reader,
    areas: &'a Areas,
    pub layout: &'static Layout,
    types: Scratch<Type>,
    /// Makes the loops over containers end.
    pub given_up: Cell<bool>,
}

impl<'a> Heap<'a> {
    pub fn new(reader: &'a Reader, areas: &'a Areas, layout: &'static Layout) -> Option<Self> {
        let types = Scratch::filled(types::CACHED, Type::NONE)?;
        Some(Heap { reader, areas, layout, types, given_up: Cell::new(false) })
    }

    /// 0 if it can't be read.
    #[inline(always)]
    pub fn word(&self, address: usize) -> usize {
        if address < crate::arch::LEAST_PAGE {
            return 0;
        }
        self.reader.words(address).map_or(0, |[word]| word)
    }

    pub fn can_read(&self, address: usize) -> bool {
        self.reader.words::<1>(address).is_some()
    }

    fn byte(&self, address: usize) -> u8 {
        (self.word(address & !7) >> (address % 8 * 8)) as u8
    }

    fn int(&self, address: usize) -> usize {
        (self.word(address & !7) >> (address % 8 * 8)) as u32 as usize
    }

    /// Visits each word that is not 0 with its address, up to the first that can't be read.
    #[inline(always)]
    pub fn each_word(&self, range: Range<usize>, mut visit: impl FnMut(usize, usize)) {
        self.each_word_while(range, |address, word| {
            visit(address, word);
            true
        })
    }

    #[inline(always)]
    fn each_word_while(&self, range: Range<usize>, mut visit: impl FnMut(usize, usize) -> bool) {
        let mut buffer = [0; 32];
        for start in range.clone().step_by(size_of_val(&buffer)) {
            let Some(words) = buffer.get_mut(..((range.end - start) / 8).min(32)) else { return };
            if self.given_up.get() || start < crate::arch::LEAST_PAGE || !self.reader.copy(start, words) {
                return;
            }
            // Most are pointers that will be followed. A prefetch never faults, and doesn't touch a device.
            words.iter().for_each(|&word| prefetch(word));
            let mut words = (start..).step_by(8).zip(words.iter()).filter(|(_, word)| **word != 0);
            if !words.all(|(address, &word)| visit(address, word)) {
                return;
            }
        }
    }

    /// Whether a read there is harmless. Reading a device's mapping could have effects.
    pub fn is_plain_memory(&self, address: usize) -> bool {
        let span = self.areas.index_of(address).and_then(|index| self.areas.spans.get(index));
        span.is_some_and(|span| matches!(span.what, Use::Anonymous | Use::Data | Use::Heap))
    }

    pub fn is_arena(&self, mapping: Range<usize>) -> bool {
        super::pymalloc::pieces(self.reader, mapping).nth(1).is_some()
    }

    /// The object's count of references. `None` if it is dead, or if the memory is no object.
    #[inline(always)]
    pub fn references_to(&self, object: usize) -> Option<usize> {
        /// What a free-threaded build adds for the references that its frames don't count.
        const DEFERRED: isize = isize::MAX / 8;
        let count = if self.layout.is_free_threaded() {
            let [_, local, shared] = self.reader.words(object)?;
            let (local, shared) = ((local >> 32) as isize, shared as isize >> 2);
            local + if shared > DEFERRED / 2 { (shared - DEFERRED).max(1 - local) } else { shared }
        } else {
            // The top two bytes are flags. A free slot has a link here, whose next two are not 0.
            (self.word(object) << 16 >> 16) as isize
        };
        usize::try_from(count).ok().filter(|count| (1..=u32::MAX as usize).contains(count))
    }

    /// Whether the cycle collector watches an object whose type supports that.
    pub fn is_tracked(&self, object: usize) -> bool {
        if self.layout.is_free_threaded() {
            return self.byte(object + 11) & 1 != 0;
        }
        let links = object.wrapping_sub(16);
        let next = self.word(links) & !TAGS;
        self.is_plain_memory(next) && self.word(next + 8) & !TAGS == links
    }

    /// The length of a container.
    pub fn items(&self, object: usize, its_type: &Type) -> Option<usize> {
        let offset = match its_type.kind {
            Kind::List | Kind::Tuple | Kind::Dict | Kind::Deque => 0,
            Kind::Set => 8,
            _ => return None,
        };
        Some(self.word(object + self.layout.head + offset)).filter(|&items| items < MOST_ITEMS)
    }

    /// The item at `index` of a tuple.
    pub fn item(&self, tuple: usize, index: usize) -> Option<usize> {
        let items =
            self.type_of(tuple).filter(|it| it.kind == Kind::Tuple).and_then(|it| self.items(tuple, &it))?;
        (index < items)
            .then(|| self.word(tuple + self.layout.head + self.layout.objects.tuple_items + 8 * index))
    }

    /// The value of an integer of one or two digits.
    pub fn small_integer(&self, object: usize) -> Option<usize> {
        let words = self.reader.words::<2>(object + self.layout.head)?;
        super::pymalloc::integers(&words).next().map(|(_, value)| value)
    }

    /// As much of a string as fits into `room`. Anything else is empty.
    pub fn text<'t>(&self, object: usize, room: &'t mut [u8]) -> &'t [u8] {
        match self.type_of(object) {
            Some(Type { kind: Kind::Text, .. }) => {
                self.layout.text(|address| self.word(address), object, room)
            }
            _ => &[],
        }
    }

    pub fn c_text<'t>(&self, address: usize, room: &'t mut [u8]) -> &'t [u8] {
        let bytes = (address..).map(|address| self.byte(address)).take_while(|&byte| byte != 0);
        let length = room.iter_mut().zip(bytes).map(|(place, byte)| *place = byte).count();
        room.get(..length).unwrap_or_default()
    }
}
