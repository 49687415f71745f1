//! How records and their numeric codes are declared.

/// An enum that is stored as its number. A reader gets `None` for a number that it doesn't know.
macro_rules! codes {
    ($(#[$doc:meta])* $name:ident: $int:ident { $($(#[$each:meta])* $variant:ident = $code:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr($int)]
        pub enum $name { $($(#[$each])* $variant = $code,)* }

        impl $name {
            pub const fn from_code(code: $int) -> Option<Self> {
                match code {
                    $($code => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

/// Structs of integers, without padding, that are stored as they lie in memory.
macro_rules! plain {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[derive(zerocopy::FromBytes, zerocopy::IntoBytes, zerocopy::Immutable, zerocopy::KnownLayout)]
        #[repr(C)]
        $item
    )*};
}

pub(crate) use {codes, plain};
