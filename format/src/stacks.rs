//! Where memory was asked for: modules, stacks and sites.

use crate::codes::{codes, plain};

plain! {
    /// A text that other records refer to: an API, a pool, an error.
    pub struct Name {
        pub id: u32,
        pub length: u32,
    }

    /// An ELF file at one load address. Loaded again elsewhere, it gets another record.
    pub struct Module {
        pub id: u16,
        pub build_id_length: u16,
        /// The path is absolute, or a name such as `linux-vdso.so.1` where there is no file.
        pub path_length: u32,
        /// An address in the process, less this, is the address in the file.
        pub bias: u64,
        /// The file's size and its modification time in seconds, or 0. They stand in for a
        /// missing build ID.
        pub file_size: u64,
        pub file_time: u64,
        pub build_id: [u8; 32],
    }

    /// A stack, innermost frame first: the frames that follow, then the outermost `shared`
    /// frames of the stack `base`. It holds none of the shim's frames.
    pub struct Stack {
        pub id: u32,
        pub base: u32,
        pub shared: u32,
        /// `Stack::TOO_DEEP` or `Stack::BROKEN`.
        pub flags: u32,
    }

    /// Read with [`Frame::kind`].
    pub struct Frame(pub u64);

    /// A Python code object, copied when it was first seen. Name and file are UTF-8. A long line
    /// table goes on in further records with the same id.
    pub struct Code {
        pub id: u32,
        /// The interpreter's minor version, which decides how the line table reads.
        pub python_minor: u32,
        pub first_line: u32,
        pub name_length: u32,
        pub file_length: u32,
        pub table_length: u32,
    }

    /// A stack with a way of allocating. All totals are kept by site.
    pub struct Site {
        pub id: u32,
        /// The native stack.
        pub stack: u32,
        /// The Python frames that were active, as a stack of their own, or 0.
        pub python_stack: u32,
        /// The name of the function that the program called.
        pub api: u32,
        /// The name of the pool that this is a block, a chunk or bookkeeping of, or 0.
        pub pool: u32,
        /// Numbers the process's CUDA contexts from 1, or is 0.
        pub context: u32,
        /// `Site::DRIVER` and its siblings.
        pub flags: u32,
        /// A [`Memory`].
        pub memory: u16,
        /// The GPU's CUDA ordinal, or -1.
        pub device: i16,
    }
}

impl Stack {
    /// The outer frames are missing because the stack was deeper than the limit.
    pub const TOO_DEEP: u32 = 1;
    /// The outer frames are missing because a frame had no usable unwind rule.
    pub const BROKEN: u32 = 2;
}

impl Site {
    /// The CUDA driver took this memory for itself. It owns nothing.
    pub const DRIVER: u32 = 1;
    /// Taken during a traced call, such as `cuStreamCreate` or `pthread_create`, by its
    /// implementation. It belongs to that call's object, and is no group of its own.
    pub const IN_CALL: u32 = 1 << 1;
    /// The bookkeeping of `pool`.
    pub const BOOKKEEPING: u32 = 1 << 2;
    /// A chunk of the reserve of `pool`, at its full size.
    pub const CHUNK: u32 = 1 << 3;
    /// A block that `pool` has handed out, from one of its chunks.
    pub const POOL_BLOCK: u32 = 1 << 4;
    /// A scan can't look for it (a small integer, say), so it is never found lost.
    pub const UNSEARCHABLE: u32 = 1 << 5;
    /// A primary CUDA context.
    pub const PRIMARY_CONTEXT: u32 = 1 << 6;
    /// Allocated by a CUDA graph, which owns it. Only older traces have it: the scan now follows that link.
    pub const GRAPH: u32 = 1 << 7;
    /// Memory of another owner, seen from here: registered host memory, or an IPC mapping. It has
    /// the size of what it refers to, and takes none itself.
    pub const VIEW: u32 = 1 << 8;
    /// No allocation but a measured figure, named by `api`, with no stack: `resident`, `malloc-free`, `input`,
    /// `overhead`, `untouched`, `inherited`, `copied`.
    pub const GAUGE: u32 = 1 << 9;
    /// Its blocks were drawn at random, one in [`Site::SAMPLING`], so its totals stand for that many times more.
    pub const SAMPLED: u32 = 1 << 10;
    pub const SAMPLING: u64 = 64;
    /// Its blocks lie in the memory of Python's own allocator, which has sites of its own.
    pub const PYTHON_OBJECT: u32 = 1 << 11;
    /// From this bit on, the flags of such a site say how many blocks each stands for, if they were drawn at random.
    pub const WEIGHT_SHIFT: u32 = 16;

    /// How many blocks each of the site's stands for.
    pub const fn weight(&self) -> u64 {
        match self.flags >> Self::WEIGHT_SHIFT {
            0 if self.flags & Self::SAMPLED != 0 => Self::SAMPLING,
            0 => 1,
            weight => weight as u64,
        }
    }
}

codes! {
    Memory: u16 {
        Host = 0,
        Mapped = 1,
        Device = 2,
        Pinned = 3,
        Managed = 4,
        /// Has 0 bytes. What it takes on the card is its [`Cost`](crate::Cost).
        Handle = 5,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FrameKind {
    /// `address` is in the process, and follows the call, so `address - 1` has the line. For a
    /// frame that a signal interrupted it is the instruction's address plus 1. Generated code has
    /// `module` 0.
    Native { module: u16, address: u64 },
    /// `offset` is the current instruction's, in bytes. An `entry` frame is the outermost of
    /// those that one native call of the interpreter's loop is running. With `code` 0 it is no
    /// frame, and stands for such a call that has none to show.
    Python { code: u32, offset: u32, entry: bool },
}

impl Frame {
    /// No module has this id. It marks Python frames.
    pub const PYTHON: u16 = u16::MAX;
    pub const MAX_CODE: u32 = (1 << 24) - 1;
    const MAX_OFFSET: u32 = (1 << 23) - 1;
    /// The offset of a Python frame that has run no instruction yet.
    pub const NOT_STARTED: u32 = Self::MAX_OFFSET;
    const ADDRESS: u64 = (1 << 48) - 1;

    pub const fn native(module: u16, address: u64) -> Self {
        Frame((module as u64) << 48 | address & Self::ADDRESS)
    }

    pub const fn python(code: u32, offset: u32, entry: bool) -> Self {
        let place = ((code & Self::MAX_CODE) as u64) << 24 | ((offset & Self::MAX_OFFSET) as u64) << 1;
        Self::native(Self::PYTHON, place | entry as u64)
    }

    /// Whether a Python frame is an entry frame.
    pub const fn is_entry(self) -> bool {
        self.0 & 1 == 1
    }

    pub const fn as_entry(self) -> Self {
        Frame(self.0 | 1)
    }

    pub const fn kind(self) -> FrameKind {
        match (self.0 >> 48) as u16 {
            Self::PYTHON => FrameKind::Python {
                code: (self.0 >> 24) as u32 & Self::MAX_CODE,
                offset: (self.0 >> 1) as u32 & Self::MAX_OFFSET,
                entry: self.is_entry(),
            },
            module => FrameKind::Native { module, address: self.0 & Self::ADDRESS },
        }
    }
}
