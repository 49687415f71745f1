//! The frames of threads, generators and tracebacks, and the names of their variables.

use super::{Heap, Kind, Link, Reference, TAGS};
use crate::unwind::python::layout::{Chain, MARKER_OWNER};

const MOST_FRAMES: usize = 1 << 20;
const MOST_SLOTS: usize = 1 << 15;

impl Heap<'_> {
    /// The thread states from `first` on.
    pub fn threads(&self, first: usize) -> impl Iterator<Item = usize> {
        let states = core::iter::successors(Some(first), |state| Some(self.word(state.wrapping_add(8))));
        states.take_while(|&state| state != 0).take(MOST_FRAMES)
    }

    /// A thread's frames, innermost first.
    pub fn frames(&self, thread: usize) -> impl Iterator<Item = usize> {
        let (top, fields) = (self.word(thread.wrapping_add(self.layout.top_frame)), &self.layout.frame);
        let top = self.layout.holder.map_or(top, |offset| self.word(top.wrapping_add(offset)));
        let all =
            core::iter::successors(Some(top), |frame| Some(self.word(frame.wrapping_add(fields.previous))));
        all.take_while(|&frame| frame != 0).take(MOST_FRAMES).filter(|&frame| self.code_of(frame).is_some())
    }

    pub fn code_of(&self, frame: usize) -> Option<usize> {
        let fields = &self.layout.frame;
        let is_marker = matches!(self.layout.chain, Chain::Marked)
            && self.byte(frame.wrapping_add(fields.owner)) >= MARKER_OWNER;
        let code = self.word(frame.wrapping_add(fields.code)) & !TAGS;
        (!is_marker && self.type_of(code)?.kind == Kind::Code).then_some(code)
    }

    /// The tuples that name a code's variables, in the order of their slots.
    fn name_lists(&self, code: usize) -> impl Iterator<Item = (usize, usize)> {
        let tuples = self
            .layout
            .objects
            .variable_names
            .iter()
            .map(move |field| self.word(code + self.layout.head + field));
        tuples.map(|tuple| (tuple, self.word(tuple.wrapping_add(self.layout.length())) % MOST_SLOTS))
    }

    pub fn variables(&self, code: usize) -> usize {
        self.name_lists(code).map(|(_, count)| count).sum()
    }

    /// `None` for a slot of the frame's stack.
    pub fn variable_name(&self, code: usize, mut slot: usize) -> Option<usize> {
        self.name_lists(code).find_map(|(tuple, count)| {
            let name = self.item(tuple, slot);
            slot = slot.saturating_sub(count);
            name
        })
    }

    /// The name of the variable in the cell at `index` of a function's closure. Those come last.
    pub fn closure_name(&self, function: usize, index: usize) -> Option<usize> {
        let get = |field| self.word(function + self.layout.head + field);
        let (code, cells) = (get(self.layout.objects.function_code), self.closure_of(function));
        let count = self.word(cells.wrapping_add(self.layout.length()));
        self.variable_name(code, self.variables(code).checked_sub(count)? + index)
    }

    pub fn closure_of(&self, function: usize) -> usize {
        self.word(function + self.layout.head + self.layout.objects.function_closure)
    }

    /// Visits a frame's variables, or the values on its stack. Slots above the stack's top are stale,
    /// and a frame that was cleared keeps its pointers, so all are guesses.
    pub fn each_slot(&self, frame: usize, on_stack: bool, visit: &mut impl FnMut(Reference)) -> Option<()> {
        let code = self.code_of(frame)?;
        let (first, variables) = (frame + self.layout.objects.frame_slots, self.variables(code));
        let stack = self.int(code + self.layout.head + self.layout.objects.stack_size) % MOST_SLOTS;
        let slots = if on_stack { variables..variables + stack } else { 0..variables };
        self.each_word(first + 8 * slots.start..first + 8 * slots.end, |address, word| {
            visit(Reference::Guess(word & !TAGS, Link::Slot { code, index: ((address - first) / 8) as u16 }));
        });
        Some(())
    }

    /// All that a frame which is not running refers to.
    pub(super) fn each_of_frame(&self, frame: usize, visit: &mut impl FnMut(Reference)) {
        self.each_slot(frame, false, visit);
        self.each_slot(frame, true, visit);
        let fields = match self.layout.chain {
            Chain::Objects { .. } => frame + 24..frame + 64,
            _ => frame..frame + 56,
        };
        self.each_word(fields, |_, word| visit(Reference::Guess(word & !TAGS, Link::Item)));
    }
}
