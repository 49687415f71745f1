//! Where each version of CPython keeps what is read of it, in bytes, on 64-bit Linux.
//!
//! The figures are `offsetof` in its headers. They don't change within a minor version.

/// How frames are linked, and how the start of one call of the interpreter's loop is marked.
#[derive(Clone, Copy)]
pub enum Chain {
    /// Each frame is an object with a native call of its own. `instruction` is an `int` that
    /// counts in this many bytes.
    Objects { unit: i32 },
    /// The first frame of a call has a flag at this offset.
    TryLock { is_entry: usize },
    /// Each call links a frame without code in first, whose owner is at least [`MARKER_OWNER`].
    Marked,
}

pub const GENERATOR_OWNER: u8 = 1;
pub const MARKER_OWNER: u8 = 3;

#[derive(Clone, Copy)]
pub struct Layout {
    pub minor: u32,
    /// The size of `PyObject`, whose last word is its type. Free-threaded builds have a larger one.
    pub head: usize,
    /// In `_PyRuntime`: the thread state that is finalizing the interpreter. `None` if it is published.
    pub finalizing: Option<usize>,
    /// In the thread state: the innermost frame, or what holds that at `holder`.
    pub top_frame: usize,
    pub holder: Option<usize>,
    pub chain: Chain,
    pub frame: FrameFields,
    pub code: CodeFields,
    pub text: TextFields,
    pub objects: ObjectFields,
}

#[derive(Clone, Copy)]
pub struct FrameFields {
    pub previous: usize,
    pub code: usize,
    pub instruction: usize,
    pub owner: usize,
    /// Where each thread runs its own copy of the bytecode: the frame's index, and the code's array.
    pub copies: Option<(usize, usize)>,
}

#[derive(Clone, Copy)]
pub struct CodeFields {
    /// The type's `tp_basicsize`. From 3.11 on, the bytecode starts there.
    pub size: usize,
    pub first_line: usize,
    pub file: usize,
    pub name: usize,
    pub table: usize,
    /// The index of the instruction from which on a frame is complete.
    pub first_traceable: usize,
}

#[derive(Clone, Copy)]
pub struct TextFields {
    /// The size of `PyASCIIObject`, counted from the end of `PyObject`.
    pub ascii: usize,
    /// The same for `PyCompactUnicodeObject`.
    pub compact: usize,
    /// The bit of `state` at which `kind` (3 bits), `compact` and `ascii` start.
    pub kind_bit: u32,
}

/// Where an instance of a class keeps its attributes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attributes {
    InDict,
    /// Two words before the object point to a dict or to an array of values.
    Apart,
    /// One word points to either, and is odd for the array.
    Tagged,
    /// The array follows the object.
    Inline,
}

/// What the search for holders reads. Offsets in an object are counted from the end of `PyObject`.
#[derive(Clone, Copy)]
pub struct ObjectFields {
    pub attributes: Attributes,
    /// In a class: `ht_cached_keys`.
    pub shared_keys: usize,
    pub tuple_items: usize,
    pub function_code: usize,
    pub function_closure: usize,
    pub code_names: usize,
    pub stack_size: usize,
    /// In a code object: the tuples that name its frames' slots.
    pub variable_names: &'static [usize],
    /// In a frame, from its start.
    pub frame_slots: usize,
    /// `None` where a generator points to a frame object.
    pub generator: Option<GeneratorFields>,
}

#[derive(Clone, Copy)]
pub struct GeneratorFields {
    pub state: usize,
    /// The state in which its frame is stale.
    pub cleared: i8,
    pub frame: usize,
}

const V3_9: Layout = Layout {
    minor: 9,
    head: 16,
    finalizing: Some(16),
    top_frame: 24,
    holder: None,
    chain: Chain::Objects { unit: 1 },
    frame: FrameFields { previous: 24, code: 32, instruction: 104, owner: 0, copies: None },
    code: CodeFields { size: 176, first_line: 40, file: 104, name: 112, table: 120, first_traceable: 0 },
    text: TextFields { ascii: 32, compact: 56, kind_bit: 2 },
    objects: ObjectFields {
        attributes: Attributes::InDict,
        shared_keys: 848,
        tuple_items: 8,
        function_code: 0,
        function_closure: 32,
        code_names: 48,
        stack_size: 16,
        variable_names: &[56, 72, 64],
        frame_slots: 360,
        generator: None,
    },
};

const V3_10: Layout = Layout {
    minor: 10,
    chain: Chain::Objects { unit: 2 },
    frame: FrameFields { instruction: 96, ..V3_9.frame },
    objects: ObjectFields {
        shared_keys: 856,
        function_code: 32,
        function_closure: 56,
        frame_slots: 352,
        ..V3_9.objects
    },
    ..V3_9
};

const V3_11: Layout = Layout {
    minor: 11,
    finalizing: Some(24),
    top_frame: 56,
    holder: Some(8),
    chain: Chain::TryLock { is_entry: 68 },
    frame: FrameFields { previous: 48, code: 32, instruction: 56, owner: 69, copies: None },
    code: CodeFields { size: 184, first_line: 72, file: 112, name: 120, table: 136, first_traceable: 168 },
    objects: ObjectFields {
        attributes: Attributes::Apart,
        code_names: 16,
        stack_size: 52,
        variable_names: &[80],
        frame_slots: 72,
        generator: Some(GeneratorFields { state: 59, cleared: 4, frame: 64 }),
        ..V3_10.objects
    },
    ..V3_10
};

const V3_12: Layout = Layout {
    minor: 12,
    holder: Some(0),
    chain: Chain::Marked,
    frame: FrameFields { previous: 8, code: 0, instruction: 56, owner: 70, copies: None },
    code: CodeFields { size: 192, first_line: 68, first_traceable: 176, ..V3_11.code },
    text: TextFields { ascii: 24, compact: 40, kind_bit: 2 },
    objects: ObjectFields {
        attributes: Attributes::Tagged,
        shared_keys: 864,
        stack_size: 48,
        generator: Some(GeneratorFields { state: 51, cleared: 4, frame: 56 }),
        ..V3_11.objects
    },
    ..V3_11
};

const V3_13: Layout = Layout {
    minor: 13,
    finalizing: None,
    top_frame: 72,
    holder: None,
    code: CodeFields { size: 200, first_traceable: 184, ..V3_12.code },
    objects: ObjectFields { attributes: Attributes::Inline, ..V3_12.objects },
    ..V3_12
};

const V3_13_FREE_THREADED: Layout = Layout {
    head: 32,
    code: CodeFields { size: 216, first_line: 84, file: 128, name: 136, table: 152, first_traceable: 200 },
    ..V3_13
};

const V3_14: Layout = Layout {
    minor: 14,
    frame: FrameFields { owner: 74, ..V3_13.frame },
    code: CodeFields { size: 208, first_traceable: 192, ..V3_13.code },
    objects: ObjectFields { tuple_items: 16, frame_slots: 80, ..V3_13.objects },
    ..V3_13
};

const V3_14_FREE_THREADED: Layout = Layout {
    head: 32,
    frame: FrameFields { owner: 78, copies: Some((72, 224)), ..V3_14.frame },
    code: CodeFields { size: 232, first_traceable: 208, ..V3_13_FREE_THREADED.code },
    text: TextFields { kind_bit: 8, ..V3_14.text },
    ..V3_14
};

const V3_15: Layout = Layout {
    minor: 15,
    objects: ObjectFields {
        shared_keys: 872,
        generator: Some(GeneratorFields { state: 51, cleared: 5, frame: 56 }),
        ..V3_14.objects
    },
    ..V3_14
};

const V3_15_FREE_THREADED: Layout = Layout { minor: 15, objects: V3_15.objects, ..V3_14_FREE_THREADED };

/// Where [`Layout::finalizing`] stands in the table of [`Layout::published`].
pub const PUBLISHED_FINALIZING: usize = 32;

pub const LAYOUTS: [Layout; 10] = [
    V3_9,
    V3_10,
    V3_11,
    V3_12,
    V3_13,
    V3_13_FREE_THREADED,
    V3_14,
    V3_14_FREE_THREADED,
    V3_15,
    V3_15_FREE_THREADED,
];

/// Fields that lie at the same distance from the end of `PyObject` in every version.
impl Layout {
    pub const fn is_free_threaded(&self) -> bool {
        self.head > 16
    }

    pub const fn object_type(&self) -> usize {
        self.head - 8
    }

    /// Of bytes, a string, or from 3.11 on a code object's instructions.
    pub const fn length(&self) -> usize {
        self.head
    }

    pub const fn bytes_data(&self) -> usize {
        self.head + 16
    }

    pub const fn text_state(&self) -> usize {
        self.head + 16
    }

    pub const fn type_name(&self) -> usize {
        self.head + 8
    }

    pub const fn type_size(&self) -> usize {
        self.head + 16
    }

    pub const fn type_destructor(&self) -> usize {
        self.head + 32
    }

    /// From 3.13 on `_PyRuntime` starts with a table of offsets for debuggers. These are indexes
    /// of words in it, with what they have to be.
    pub fn published(&self) -> Option<[(usize, usize); 7]> {
        let [top_frame, previous, code, instruction, owner, table, size] = match self.minor {
            13 => [23, 29, 30, 31, 33, 38, 43],
            14 => [26, 32, 33, 34, 36, 43, 48],
            15 => [26, 40, 41, 42, 44, 51, 56],
            _ => return None,
        };
        Some([
            (top_frame, self.top_frame),
            (previous, self.frame.previous),
            (code, self.frame.code),
            (instruction, self.frame.instruction),
            (owner, self.frame.owner),
            (table, self.code.table),
            (size, self.code.size),
        ])
    }
}
