//! Arrays: device memory that is named by a handle, and whose size follows from its shape.

use super::dispatch::Request;
use super::hook::Role;
use super::{contexts, memory, meter};
use crate::record::registry::{Object, Space};
use gpuleak_format::Memory;
use zerocopy::FromBytes;

/// `CUDA_ARRAY_DESCRIPTOR`
#[derive(FromBytes)]
#[repr(C)]
struct Flat {
    size: [u64; 2],
    format: u32,
    channels: u32,
}

/// `CUDA_ARRAY3D_DESCRIPTOR`
#[derive(FromBytes)]
#[repr(C)]
struct Deep {
    size: [u64; 3],
    format: u32,
    channels: u32,
    flags: u32,
}

const LAYERED_OR_CUBEMAP: u32 = 0x01 | 0x04;
const SPARSE_OR_DEFERRED: u32 = 0x40 | 0x80;

impl Deep {
    /// The formats are `CUarray_format`. The video ones, which are rare, count as a byte a channel.
    fn element_bits(&self) -> u64 {
        let channel = match self.format {
            0x91 | 0x92 | 0x97 | 0x98 => return 4,
            0x93..=0x9e => return 8,
            0x02 | 0x09 | 0x10 | 0xc3..=0xc5 | 0xc9..=0xcb => 16,
            0x03 | 0x0a | 0x20 => 32,
            _ => 8,
        };
        channel * u64::from(self.channels)
    }

    fn bytes(&self, levels: u32) -> u64 {
        let [width, height, depth] = self.size;
        let elements = |level: u32| {
            let depth = if self.flags & LAYERED_OR_CUBEMAP == 0 { depth >> level } else { depth };
            [width >> level, height >> level, depth]
                .into_iter()
                .fold(1, |count: u64, side| count.saturating_mul(side.max(1)))
        };
        let most_levels = width.max(height).max(depth).max(1).ilog2() + 1;
        let all = (0..levels.clamp(1, most_levels)).map(elements).fold(0, u64::saturating_add);
        // Those are backed by virtual memory, which is traced where it is made.
        if self.flags & SPARSE_OR_DEFERRED == 0 { all.saturating_mul(self.element_bits()) / 8 } else { 0 }
    }
}

pub fn allocate(request: &Request, deep: bool) -> Option<()> {
    let flat = |Flat { size: [width, height], format, channels }| Deep {
        size: [width, height, 0],
        format,
        channels,
        flags: 0,
    };
    let shape = if deep { request.shape() } else { request.shape().map(flat) }?;
    let (bytes, context) = (shape.bytes(request.arg(Role::Levels).unwrap_or(1) as u32), contexts::current());
    meter::around_memory(request, context, || bytes as i64);
    let kind = request.kind(Memory::Device, context);
    let Some(handle) = request.returned(Role::Out) else { return memory::refused(request, kind, bytes) };
    let describe = |object| Object { extent: 1, ..memory::belonging_to(context, true)(object) };
    memory::add(request, Space::Handle, handle, bytes, kind, describe).map(drop)
}
