//! Tells whether an address is an object, and how objects of its type are laid out.

use super::Heap;
use core::cell::Cell;

pub(super) const CACHED: usize = 1 << 14;
/// A longer chain of bases or of metaclasses is a misreading.
const MOST_BASES: usize = 64;

/// Offsets in a type object, from the end of `PyObject`. They are the same in every version.
mod field {
    pub const NAME: usize = 8;
    pub const SIZE: usize = 16;
    pub const ITEM_SIZE: usize = 24;
    pub const FLAGS: usize = 152;
    pub const WEAK_LIST_OFFSET: usize = 192;
    pub const MEMBERS: usize = 224;
    pub const BASE: usize = 240;
    pub const DICT: usize = 248;
    pub const DICT_OFFSET: usize = 272;
}

/// The built-in type that a type is, or derives from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// It refers to nothing.
    Atom,
    Text,
    Integer,
    List,
    Tuple,
    Dict,
    Set,
    Deque,
    WeakReference,
    Module,
    Class,
    Function,
    Cell,
    Code,
    Frame,
    Generator,
    ThreadLocal,
    /// Any of its words may be a pointer.
    Other,
}

impl Kind {
    fn named(name: &[u8]) -> Option<Kind> {
        Some(match name {
            b"float" | b"bytes" | b"complex" | b"NoneType" => Kind::Atom,
            b"str" => Kind::Text,
            b"int" => Kind::Integer,
            b"list" => Kind::List,
            b"tuple" => Kind::Tuple,
            b"dict" | b"frozendict" => Kind::Dict,
            b"set" | b"frozenset" => Kind::Set,
            b"collections.deque" => Kind::Deque,
            b"weakref" | b"weakproxy" | b"weakcallableproxy" => Kind::WeakReference,
            _ if name.starts_with(b"weakref.") => Kind::WeakReference,
            b"module" => Kind::Module,
            b"type" => Kind::Class,
            b"function" => Kind::Function,
            b"cell" => Kind::Cell,
            b"code" => Kind::Code,
            b"frame" => Kind::Frame,
            b"generator" | b"coroutine" | b"async_generator" => Kind::Generator,
            b"_thread._local" => Kind::ThreadLocal,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy)]
pub struct Type {
    pub address: usize,
    pub kind: Kind,
    flags: u32,
    /// `tp_basicsize`, or 0 if there is no type at the address.
    pub(super) size: u32,
    /// The same of the built-in base.
    pub(super) base_size: u32,
    pub(super) item_size: u32,
    pub(super) dict_offset: i32,
    pub(super) weak_list_offset: i32,
}

impl Type {
    pub(super) const NONE: Type = Type {
        address: 0,
        kind: Kind::Atom,
        flags: 0,
        size: 0,
        base_size: 0,
        item_size: 0,
        dict_offset: 0,
        weak_list_offset: 0,
    };
    pub(super) const INLINE_VALUES: u32 = 1 << 2;
    const MANAGED_WEAK_LIST: u32 = 1 << 3;
    pub(super) const MANAGED_DICT: u32 = 1 << 4;
    const IMMUTABLE: u32 = 1 << 8;
    pub const ON_HEAP: u32 = 1 << 9;
    const READY: u32 = 1 << 12;
    pub const COLLECTED: u32 = 1 << 14;
    const METACLASS: u32 = 1 << 31;

    pub fn has(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    /// Whether its objects refer to nothing at all.
    pub fn is_leaf(&self) -> bool {
        matches!(self.kind, Kind::Atom | Kind::Text)
            && self.size == self.base_size
            && !self.has(Type::ON_HEAP)
    }

    /// Whether a script made it, and so named its slots.
    pub fn is_a_scripts(&self) -> bool {
        self.has(Type::ON_HEAP) && !self.has(Type::IMMUTABLE)
    }
}

impl Heap<'_> {
    /// `None` unless the word in the place of an object's type points to a type.
    #[inline(always)]
    pub fn type_of(&self, object: usize) -> Option<Type> {
        let address = self.word(object.wrapping_add(self.layout.object_type()));
        let place = self.cached_types().get(((address / 8) ^ (address >> 17)) % CACHED)?;
        if place.get().address != address {
            address.is_multiple_of(8).then_some(())?;
            place.set(self.read_type(address).unwrap_or(Type { address, ..Type::NONE }));
        }
        Some(place.get()).filter(|found| found.size != 0)
    }

    fn cached_types(&self) -> &[Cell<Type>] {
        // SAFETY: a cell has the layout of its value, and this is the only way to the cache.
        unsafe {
            core::slice::from_raw_parts(self.types.mapping().start as *const Cell<Type>, self.types.len())
        }
    }

    #[cold]
    fn read_type(&self, address: usize) -> Option<Type> {
        let head = self.layout.head;
        let get = |of: usize, field: usize| self.word(of + head + field);
        let has = |of: usize, flag: u32| get(of, field::FLAGS) as u32 & flag != 0;
        let meta = |of: &usize| self.is_plain_memory(*of).then(|| self.word(of + self.layout.object_type()));
        let mut metaclasses = core::iter::successors(meta(&address), meta).take(MOST_BASES);
        let is_metaclass = |of: usize| self.is_plain_memory(of) && has(of, Type::METACLASS);
        metaclasses
            .find(|&of| !is_metaclass(of) || meta(&of) == Some(of))
            .filter(|&last| is_metaclass(last))?;
        let size = get(address, field::SIZE);
        (has(address, Type::READY) && (head..1 << 24).contains(&size)).then_some(())?;
        // A class statement can take any name.
        let built_in =
            self.bases(address).filter(|&base| !has(base, Type::ON_HEAP) || has(base, Type::IMMUTABLE));
        let (kind, base_size) = built_in
            .filter_map(|base| {
                Some((Kind::named(self.type_name(base, &mut [0; 32]))?, get(base, field::SIZE)))
            })
            .next()
            .unwrap_or((Kind::Other, head));
        Some(Type {
            address,
            kind,
            flags: get(address, field::FLAGS) as u32,
            size: size as u32,
            base_size: base_size as u32,
            item_size: get(address, field::ITEM_SIZE) as u32,
            dict_offset: get(address, field::DICT_OFFSET) as i32,
            weak_list_offset: get(address, field::WEAK_LIST_OFFSET) as i32,
        })
    }

    /// The class itself, and then those whose layout it extends.
    fn bases(&self, class: usize) -> impl Iterator<Item = usize> {
        let base =
            |of: &usize| Some(self.word(of + self.layout.head + field::BASE)).filter(|&base| base != 0);
        core::iter::successors(Some(class), base).take(MOST_BASES)
    }

    pub fn type_name<'t>(&self, class: usize, room: &'t mut [u8]) -> &'t [u8] {
        self.c_text(self.word(class + self.layout.head + field::NAME), room)
    }

    pub fn class_dict(&self, class: usize) -> usize {
        self.word(class + self.layout.head + field::DICT)
    }

    pub(super) fn is_heap_class(&self, class: usize) -> bool {
        self.word(class + self.layout.head + field::FLAGS) as u32 & Type::ON_HEAP != 0
    }

    /// The name of the slot or C member at `offset` in the objects of a class.
    pub fn member_name<'t>(&self, class: usize, offset: usize, room: &'t mut [u8]) -> &'t [u8] {
        const MEMBER_BYTES: usize = 40;
        const MOST_MEMBERS: usize = 1024;
        let mut members = self.bases(class).flat_map(|base| {
            let all = (self.word(base + self.layout.head + field::MEMBERS)..).step_by(MEMBER_BYTES);
            all.take(MOST_MEMBERS).take_while(|&member| self.word(member) != 0)
        });
        let found = members.find(|member| self.word(member + 16) == offset);
        found.map_or(&[], |member| self.c_text(self.word(member), room))
    }

    /// Where the block starts that an object lies in.
    pub fn block_of(&self, object: usize, its_type: &Type) -> usize {
        let links = its_type.has(Type::COLLECTED) && !self.layout.is_free_threaded();
        let managed = self.layout.minor >= 11 && its_type.has(Type::MANAGED_DICT | Type::MANAGED_WEAK_LIST);
        object.wrapping_sub(16 * (usize::from(links) + usize::from(managed)))
    }
}
