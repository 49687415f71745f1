//! The kinds of memory, by the names that users see.

use gpuleak_format::Memory;

pub const MEMORIES: [Memory; 6] =
    [Memory::Host, Memory::Mapped, Memory::Device, Memory::Pinned, Memory::Managed, Memory::Handle];

pub fn memory_name(memory: Memory) -> &'static str {
    match memory {
        Memory::Host => "host",
        Memory::Mapped => "mapped",
        Memory::Device => "device",
        Memory::Pinned => "pinned",
        Memory::Managed => "managed",
        Memory::Handle => "handle",
    }
}
