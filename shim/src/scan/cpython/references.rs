//! What one object refers to.
//!
//! The built-in containers are read by their layout. Of any other object each word is a guess, as in
//! the check for pointers. That is also what leads from a tensor to its native storage.

use super::dicts::Namespace;
use super::{Heap, Kind, MOST_ITEMS, Type, can_be_item};
use crate::unwind::python::layout::Chain;
use core::ops::Range;

/// What a reference is called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Link {
    Item,
    /// By this string.
    Attribute(usize),
    /// At this offset in the object.
    Member(usize),
    /// In a frame that runs this code.
    Slot {
        code: usize,
        index: u16,
    },
}

#[derive(Clone, Copy)]
pub enum Reference {
    Object(usize, Link),
    /// A word that may point to an object, to a native block, or to nothing.
    Guess(usize, Link),
    /// The dict of its attributes.
    Namespace(usize),
    /// An address in a block that is a part of it, and has been read.
    Part(usize),
    /// An integer's value, as `ctypes` keeps an address.
    Address(usize),
}

impl Heap<'_> {
    pub fn each_reference(&self, object: usize, its_type: &Type, visit: &mut impl FnMut(Reference)) {
        match self.namespace(object, its_type) {
            Some(Namespace::Dict(dict)) if its_type.kind != Kind::Class || self.is_heap_class(object) => {
                visit(Reference::Namespace(dict));
            }
            Some(Namespace::Values { keys, first, block }) => {
                visit(Reference::Part(block));
                self.entries_in(keys, Some(first))
                    .for_each(|(name, value)| visit(Reference::Object(value, Link::Attribute(name))));
            }
            _ => {}
        }
        let unread = self.each_item(object, its_type, visit);
        let is_skipped =
            |offset| [its_type.dict_offset, its_type.weak_list_offset].contains(&(offset as i32));
        self.each_word(object + unread.start..object + unread.end.max(unread.start), |address, word| {
            if !is_skipped(address - object) {
                visit(Reference::Guess(word, Link::Member(address - object)));
            }
        });
        if its_type.has(Type::ON_HEAP) {
            visit(Reference::Object(its_type.address, Link::Item));
        }
    }

    /// Visits what the built-in base holds, and gives the offsets of the object's other words.
    fn each_item(&self, object: usize, its_type: &Type, visit: &mut impl FnMut(Reference)) -> Range<usize> {
        let (head, size) = (self.layout.head, its_type.size as usize);
        let field = |offset: usize| self.word(object + head + offset);
        let length = field(0) % MOST_ITEMS;
        let added_by_subclass = its_type.base_size as usize..if its_type.item_size == 0 { size } else { 0 };
        match its_type.kind {
            Kind::Atom | Kind::Text => {}
            Kind::Integer => {
                self.small_integer(object).into_iter().for_each(|value| visit(Reference::Address(value)))
            }
            Kind::List => {
                visit(Reference::Part(field(8)));
                self.each_in_array(field(8), length, 8, visit);
            }
            Kind::Tuple => {
                self.each_in_array(object + head + self.layout.objects.tuple_items, length, 8, visit)
            }
            Kind::Set => {
                visit(Reference::Part(field(24)));
                self.each_in_array(field(24), field(16) % MOST_ITEMS + 1, 16, visit);
            }
            Kind::Dict => {
                self.tables(object).into_iter().for_each(|table| visit(Reference::Part(table)));
                self.entries(object).for_each(|(key, value)| {
                    [value, key].into_iter().for_each(|item| visit(Reference::Object(item, Link::Item)));
                });
            }
            Kind::Deque => self.each_in_deque(field(8), field(24), length, visit),
            // Only its callback is its own.
            Kind::WeakReference => visit(Reference::Guess(field(8), Link::Item)),
            Kind::Class if !self.is_heap_class(object) => return 0..0,
            Kind::Class | Kind::Code => return head..size,
            Kind::Frame => self.each_of_frame_object(object, visit),
            Kind::Generator => match self.layout.objects.generator {
                Some(fields) => {
                    if (self.byte(object + head + fields.state) as i8) < fields.cleared {
                        self.each_of_frame(object + head + fields.frame, visit);
                    }
                    return head..head + fields.state;
                }
                None => return head..size,
            },
            Kind::Module | Kind::Function | Kind::Cell | Kind::ThreadLocal | Kind::Other => {
                /// Some types with items keep no count in the usual place.
                const MOST_ITEM_BYTES: usize = 4096;
                let items =
                    Some(length * its_type.item_size as usize).filter(|&bytes| bytes <= MOST_ITEM_BYTES);
                return head..size + items.unwrap_or(0);
            }
        }
        added_by_subclass
    }

    fn each_in_array(&self, first: usize, count: usize, stride: usize, visit: &mut impl FnMut(Reference)) {
        self.each_word_while(first..first.saturating_add(count * stride), |address, item| {
            !(address - first).is_multiple_of(stride)
                || can_be_item(item).then(|| visit(Reference::Object(item, Link::Item))).is_some()
        });
    }

    /// Each block has a link to the left, its items, and a link to the right.
    fn each_in_deque(
        &self,
        mut block: usize,
        first: usize,
        mut left: usize,
        visit: &mut impl FnMut(Reference),
    ) {
        const BLOCK_ITEMS: usize = 64;
        let mut first = first % BLOCK_ITEMS;
        while block != 0 && !self.given_up.get() {
            let count = left.min(BLOCK_ITEMS - first);
            visit(Reference::Part(block));
            self.each_in_array(block.wrapping_add(8 + 8 * first), count, 8, visit);
            (left, first) = (left - count, 0);
            block = if left == 0 { 0 } else { self.word(block.wrapping_add(8 + 8 * BLOCK_ITEMS)) };
        }
    }

    /// From 3.11 on a frame object has the frame's data only once the call has ended.
    fn each_of_frame_object(&self, object: usize, visit: &mut impl FnMut(Reference)) {
        const OWNED_BY_OBJECT: u8 = 2;
        if matches!(self.layout.chain, Chain::Objects { .. }) {
            return self.each_of_frame(object, visit);
        }
        let [caller, frame] = [0, 8].map(|field| self.word(object + self.layout.head + field));
        if self.byte(frame.wrapping_add(self.layout.frame.owner)) == OWNED_BY_OBJECT {
            self.each_of_frame(frame, visit);
        }
        visit(Reference::Guess(caller, Link::Item));
    }
}
