//! What a row of the table says.

use core::ffi::CStr;
use gpuleak_format::Memory;

pub struct Hook {
    pub name: &'static CStr,
    /// As in the header, with a [`Role`]'s name on each parameter that the effect uses.
    #[cfg_attr(not(test), expect(dead_code))]
    pub parameters: &'static str,
    pub effect: Effect,
    positions: [Option<u8>; ROLES.len()],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Where the new pointer or handle is returned.
    Out,
    /// The pointer or handle that the call is about.
    Subject,
    Bytes,
    /// For pitched memory, the number of rows, and where their length is returned.
    Height,
    Pitch,
    Stream,
    Device,
    /// A struct that describes the request.
    Shape,
    Levels,
    /// A second handle: what is mapped or instantiated, or what the new object is made in.
    Source,
    /// The kind of a shareable handle.
    Type,
}

const ROLES: [&str; 11] =
    ["out", "subject", "bytes", "height", "pitch", "stream", "device", "shape", "levels", "source", "type"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Handle {
    Stream,
    Event,
    Graph,
    Executable,
    Module,
    /// Unlike a module, it outlives contexts.
    Library,
    Texture,
    Surface,
    Pool,
    Array,
    Decoder,
    Encoder,
    /// A parser, a source or a lock, which is the host's and outlives contexts.
    VideoHelper,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Allocate(Memory),
    /// From one of CUDA's own pools, or for the graph that is being captured.
    AllocateAsync,
    /// The flag says whether the shape is `CUDA_ARRAY3D_DESCRIPTOR`.
    AllocateArray(bool),
    Free,
    Register,
    Unregister,
    /// Another process's memory.
    Open,
    Create(Handle),
    Destroy(Handle),
    TrimPool,
    /// Into a graph that exists already, if it has a source.
    BeginCapture,
    EndCapture,
    AddAllocationNode,
    AddFreeNode,
    /// Of any type.
    AddNode,
    UpdateGraph,
    LaunchGraph,
    TrimGraphs,
    Reserve,
    FreeReservation,
    CreatePhysical,
    ExportPhysical,
    ImportPhysical,
    RetainPhysical,
    ReleasePhysical,
    Map,
    Unmap,
    CreateContext,
    DestroyContext,
    /// These raise and lower a context's usage count, which starts at 1.
    AttachContext,
    DetachContext,
    CreateGreen,
    DestroyGreen,
    RetainPrimary,
    ReleasePrimary,
    ResetPrimary,
    /// May put code, or room to run it, on the card.
    LoadCode,
    /// The same, but only the first time for each kernel.
    UseKernel,
    /// These may load code too.
    FindModule,
    FindVariable,
    /// Makes a handle take more of the card.
    Enlarge,
    LookUp,
    ListEncoderFunctions,
    /// Has no effect of its own. It prepares a call with this one, or lends that its name.
    Names(&'static Effect),
}

impl Effect {
    /// Whether it can end a context or a pool, which the shim asks the driver about.
    pub fn is_ending(self) -> bool {
        use Effect::*;
        matches!(
            self,
            DestroyContext
                | DetachContext
                | DestroyGreen
                | ReleasePrimary
                | ResetPrimary
                | Destroy(Handle::Pool)
        )
    }

    /// Whether it can take away device memory that the shim reads.
    pub fn is_release(self) -> bool {
        use Effect::*;
        matches!(self, Free | Unmap | Destroy(Handle::Module | Handle::Library))
    }

    /// Whether a runtime call with this effect is carried out by a driver call with `inner`.
    pub fn is_served_by(self, inner: Effect) -> bool {
        match (self, inner) {
            (Effect::Names(named), _) => named.is_served_by(inner),
            (Effect::Allocate(_), Effect::Allocate(_))
            | (Effect::AllocateArray(_), Effect::AllocateArray(_)) => true,
            _ => self == inner,
        }
    }
}

impl Hook {
    pub const fn new(name: &'static CStr, parameters: &'static str, effect: Effect) -> Hook {
        let text = parameters.as_bytes();
        let (mut positions, mut position, mut at, mut word) = ([None; ROLES.len()], 0, 0, 0);
        while at <= text.len() {
            if at == text.len() || text[at] == b',' {
                let (last_word, mut role) = (text.split_at(at).0.split_at(word).1, 0);
                while role < ROLES.len() {
                    if last_word.eq_ignore_ascii_case(ROLES[role].as_bytes()) {
                        positions[role] = Some(position);
                    }
                    role += 1;
                }
                position += 1;
            } else if text[at] == b' ' {
                word = at + 1;
            }
            at += 1;
        }
        assert!(position as usize <= 6 + crate::arch::STACK_ARGS);
        Hook { name, parameters, effect, positions }
    }

    pub fn position(&self, role: Role) -> Option<usize> {
        self.positions[role as usize].map(usize::from)
    }

    pub fn is_runtime(&self) -> bool {
        self.name.to_bytes().starts_with(b"cuda")
    }

    /// NVENC has result codes of its own.
    pub fn is_encoders(&self) -> bool {
        !self.name.to_bytes().starts_with(b"cu")
    }

    pub fn is_video(&self) -> bool {
        self.is_encoders() || self.name.to_bytes().starts_with(b"cuvid")
    }
}
