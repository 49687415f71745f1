//! What a search of Python's objects found: which variable leads to each site's blocks.

use crate::codes::{codes, plain};

/// With 1, the shim stops a Python program now and then while its memory rises, to look for the holder.
pub const HOLDERS_VARIABLE: &str = "GPULEAK_HOLDERS";

plain! {
    /// One search. [`Holding`]s follow, and a long list goes on in further records with the same time.
    pub struct Search {
        pub time: u64,
        /// How long it kept the program waiting.
        pub pause: u64,
        /// `Search::TIMED_OUT` and its sibling.
        pub flags: u64,
    }

    /// What the search found of one site's blocks. Libraries' sites with little memory have none.
    pub struct Holding {
        pub site: u32,
        /// The [`HolderPath`] to a typical one of those that are held, or 0.
        pub path: u32,
        /// All that the site had.
        pub objects: u64,
        /// Those that the program's objects lead to.
        pub held: u64,
        /// Those that only unreachable cycles lead to, so that a collection would free them.
        pub garbage_objects: u64,
        pub garbage_bytes: u64,
    }

    /// [`Step`]s follow, from a root on.
    pub struct HolderPath {
        pub id: u32,
        /// How many of them most of the site's blocks have in common. For a single block that is all.
        pub shared: u32,
    }

    /// A reference, and the object that it leads to. Texts are [`Name`](crate::Name)s, or 0.
    pub struct Step {
        /// A [`StepKind`].
        pub kind: u32,
        /// Only a name that some code has. A dict's key is never recorded.
        pub name: u32,
        /// The object's `tp_name`.
        pub type_name: u32,
        /// Whose local variable it is.
        pub function: u32,
        /// That function's file, or that of a module or an instance's class.
        pub file: u32,
        /// The object's length if it is a container, and else [`Step::NO_ITEMS`].
        pub items: u32,
    }
}

impl Search {
    /// It was given up at its limit of time.
    pub const TIMED_OUT: u64 = 1;
    /// It went on beyond the user's variables, to the libraries' and to unreachable objects.
    pub const WHOLE: u64 = 2;
}

impl Step {
    pub const NO_ITEMS: u32 = u32::MAX;
}

codes! {
    StepKind: u32 {
        /// A root: an entry of `sys.modules`.
        Module = 1,
        /// A root: what the interpreter keeps for a thread, such as its context variables.
        Thread = 2,
        /// A root: an object with a reference that no other object accounts for.
        Unowned = 3,
        /// A variable of a frame, which is a root while the frame runs. Without a name it is a value on its stack.
        Local = 4,
        Attribute = 5,
        /// A variable in a function's closure.
        Closure = 6,
        /// An element, a key, a value, or any other reference without a name.
        Item = 7,
        /// Through one or more native blocks.
        Native = 8,
    }
}
