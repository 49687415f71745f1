//! Makes a runtime call and the driver call that carries it out count once.

use super::first_use::Use;
use super::hook::{Effect, Hook, Role};
use super::releases::Release;
use super::{
    arrays, captures, context_calls, contexts, driver, endings, entry, exports, graph_nodes, graphs, handles,
    memory, meter, pools, variables, video,
};
use crate::arch::{Call, Entry, Outcome, Registers, peek};
use crate::hooks;
use crate::record::local::{Within, local};
use crate::record::registry::{self, Change};
use crate::record::{Kind, Recorder, Stamp};
use crate::unwind::Stack;
use core::cell::Cell;
use core::ffi::CStr;
use gpuleak_format::{Memory, Site};

/// The result codes that the driver and the runtime share.
pub const INVALID_VALUE: u32 = 1;
const OUT_OF_MEMORY: u32 = 2;
pub const SHUT_DOWN: u32 = 4;
const ENCODER_OUT_OF_MEMORY: u32 = 10;

/// A traced call in progress, for the calls made during it.
pub struct Outer {
    call: *const Call,
    hook: &'static Hook,
    /// A driver call has recorded its effect.
    served: Cell<bool>,
}

/// A call whose effect is to be recorded.
pub struct Request<'a> {
    call: &'a Call,
    pub hook: &'static Hook,
    pub function: usize,
    /// The call that the program made: this one, or the runtime's around it.
    named: (&'a Call, &'static Hook),
    /// Drawn before the real call, for what that removes.
    pub sequence: u64,
    result: Cell<Option<u32>>,
}

#[inline(always)]
pub fn run(call: &Call, hook: &'static Hook, function: usize) -> Outcome {
    let subject = || hook.position(Role::Subject).map_or(0, |position| call.arg(position));
    let used = matches!(hook.effect, Effect::UseKernel | Effect::LaunchGraph)
        .then(|| Use::of(subject(), function, hook.effect));
    if used.is_some_and(Use::is_known) { Outcome::jump(function) } else { trace(call, hook, function, used) }
}

#[inline(never)]
fn trace(call: &Call, hook: &'static Hook, function: usize, first_use: Option<Use>) -> Outcome {
    // SAFETY: it is null, or lies in the frame of a call on this thread that has not returned.
    let outer = unsafe { outer_call().get().as_ref() };
    // What the driver, or a tool between the shim and the driver, calls meanwhile is its own affair.
    let inside = outer.is_some_and(|outer| !outer.hook.is_runtime() || hook.is_runtime());
    let matters = || {
        let subject = hook.position(Role::Subject).map_or(0, |position| call.arg(position));
        outer.is_some_and(|outer| outer.hook.is_video())
            && !hook.is_runtime()
            && video::matters(hook.effect, subject)
    };
    if inside && hook.effect != Effect::LookUp && !matters() {
        return Outcome::jump(function);
    }
    if hooks::recording().is_none() {
        if hook.effect.is_ending() {
            endings::lose_track();
        }
        return Outcome::jump(function);
    }
    if !hook.is_runtime() && hook.effect != Effect::LookUp {
        driver::find(function);
        exports::check_if_due();
    }
    let _release = (hook.effect.is_release() && !hook.is_runtime()).then(Release::begin);
    first_use.into_iter().for_each(Use::note);

    let serving = outer.filter(|outer| !inside && outer.hook.effect.is_served_by(hook.effect));
    // SAFETY: the outer call has not returned.
    let named = serving.map_or((call, hook), |outer| (unsafe { &*outer.call }, outer.hook));
    let request =
        Request { call, hook, function, named, sequence: registry::next_sequence(), result: Cell::new(None) };
    serving.inspect(|outer| outer.served.set(true));
    // The runtime goes first, and has an effect of its own only if it never reached the driver.
    if !hook.is_runtime() || !request.call_real() {
        request.record();
    }
    Outcome::give(request.result() as usize)
}

impl Request<'_> {
    /// Says whether a driver call during it has recorded its effect.
    fn call_real(&self) -> bool {
        let (local, outer) = (local(), Outer { call: self.call, hook: self.hook, served: Cell::new(false) });
        let before = outer_call().replace(&outer);
        let within = if self.hook.effect == Effect::LookUp { local.within.get() } else { Within::Cuda };
        // SAFETY: it is the function that the program meant, and the table bounds its arguments.
        let forward = || unsafe { self.call.forward(self.function, crate::sys::memory::unreadable) };
        self.result.set(Some(local.while_within(within, forward) as u32));
        outer_call().set(before);
        outer.served.get()
    }

    /// Makes the real call, unless it has been made.
    pub fn result(&self) -> u32 {
        if self.result.get().is_none() {
            self.call_real();
        }
        self.result.get().unwrap_or(0)
    }

    pub fn succeeded(&self) -> Option<()> {
        (self.result() == 0).then_some(())
    }

    pub fn ran_out_of_memory(&self) -> bool {
        self.result() == if self.hook.is_encoders() { ENCODER_OUT_OF_MEMORY } else { OUT_OF_MEMORY }
    }

    fn record(&self) -> Option<()> {
        match self.hook.effect {
            Effect::Allocate(kind) => memory::allocate(self, kind),
            Effect::AllocateAsync => pools::allocate(self),
            Effect::AllocateArray(deep) => arrays::allocate(self, deep),
            Effect::Free | Effect::Unregister | Effect::FreeReservation => memory::free(self),
            Effect::Register => memory::register(self),
            Effect::Open => memory::open(self),
            Effect::Reserve
            | Effect::CreatePhysical
            | Effect::RetainPhysical
            | Effect::ReleasePhysical
            | Effect::Map
            | Effect::Unmap => super::virtual_memory::record(self),
            Effect::ExportPhysical => exports::export(self),
            Effect::ImportPhysical => exports::import(self),
            Effect::Create(kind) => handles::create(self, kind),
            Effect::Destroy(kind) => handles::destroy(self, kind),
            Effect::TrimPool => pools::trim(self),
            Effect::BeginCapture => captures::begin(self),
            Effect::AddNode => graph_nodes::add(self),
            Effect::TrimGraphs => graphs::trim(self),
            Effect::EndCapture => captures::end(self),
            Effect::AddAllocationNode => graph_nodes::add_allocation(self),
            Effect::AddFreeNode => graph_nodes::add_free(self),
            Effect::UpdateGraph => graphs::update(self),
            Effect::LaunchGraph => graphs::launch(self),
            Effect::CreateContext | Effect::RetainPrimary | Effect::CreateGreen => context_calls::start(self),
            Effect::AttachContext => context_calls::attach(self),
            Effect::DestroyContext
            | Effect::DetachContext
            | Effect::DestroyGreen
            | Effect::ReleasePrimary
            | Effect::ResetPrimary => context_calls::end(self),
            Effect::LoadCode | Effect::UseKernel => {
                meter::around(self, contexts::current(), meter::Share::Code).map(drop)
            }
            Effect::FindModule => variables::find_module(self),
            Effect::FindVariable => variables::find(self),
            Effect::Enlarge => video::enlarge(self),
            Effect::ListEncoderFunctions => video::wrap_encoder_functions(self),
            Effect::LookUp => self.wrap_result(),
            Effect::Names(_) => None,
        }
    }

    fn wrap_result(&self) -> Option<()> {
        let (function, name) = (self.returned(Role::Out)?, self.arg(Role::Subject)?);
        // SAFETY: the driver has just read the name, and written to `out`.
        unsafe {
            let wrapped = entry::wrap_entry_point(self.function, CStr::from_ptr(name as _), function);
            (self.arg(Role::Out)? as *mut usize).write_unaligned(wrapped);
        }
        Some(())
    }

    pub fn arg(&self, role: Role) -> Option<usize> {
        self.hook.position(role).map(|position| self.call.arg(position))
    }

    /// What the call has returned through a pointer, if it succeeded.
    pub fn returned(&self, role: Role) -> Option<usize> {
        self.succeeded()?;
        // SAFETY: the call has just written there.
        self.arg(role)
            .filter(|&place| place != 0)
            .map(|place| unsafe { peek(place) })
            .filter(|&value| value != 0)
    }

    /// The struct that describes the request, if the program passed one.
    pub fn shape<T: zerocopy::FromBytes>(&self) -> Option<T> {
        let place = self.arg(Role::Shape).filter(|&place| crate::sys::memory::readable(place))?;
        // SAFETY: the program passed a struct that starts as `T` does, and any bits are valid in it.
        Some(unsafe { (place as *const T).read_unaligned() })
    }

    /// The program's, as it made the call.
    pub fn registers(&self) -> Registers {
        // SAFETY: CUDA's stub is declared with `registers`.
        unsafe { Registers::of(self.named.0) }
    }

    pub fn entry(&self) -> &Entry {
        &self.named.0.entry
    }

    /// The stream, with the default one under the name that tells which it is.
    pub fn stream(&self) -> Option<usize> {
        const PER_THREAD_STREAM: usize = 2;
        let stream = self.arg(Role::Stream)?;
        Some(if stream == 0 && self.hook.name.to_bytes().ends_with(b"_ptsz") {
            PER_THREAD_STREAM
        } else {
            stream
        })
    }

    /// Whether the program called the runtime by name. A runtime that is linked in is never seen.
    pub fn came_by_name(&self) -> bool {
        self.named.1.is_runtime()
    }

    pub fn kind(&self, memory: Memory, context: Option<&contexts::Context>) -> Kind {
        let kind = Kind::new(self.named.1.name.to_bytes(), memory);
        context.map_or(kind, |context| Kind { context: context.number, device: context.device(), ..kind })
    }

    pub fn site(&self, recorder: &mut Recorder, kind: Kind) -> Option<Stamp> {
        let stack = recorder.stack(&self.named.0.entry)?;
        recorder.site_of(stack, &kind.with(if stack.has(Stack::BY_DRIVER) { Site::DRIVER } else { 0 }))
    }

    /// The name of the error that the call returned.
    pub fn error(&self) -> crate::sys::text::Text<80> {
        if self.hook.is_encoders() {
            return crate::sys::text::Text::of(format_args!("NVENC error {}", self.result()));
        }
        driver::error_name(self.result(), self.hook.is_runtime().then_some(self.function))
    }
}

pub fn change(change: Change) -> Option<()> {
    hooks::enter().map(|mut recorder| recorder.change(change))
}

crate::arch::per_thread! {
    /// The outermost traced CUDA call in progress, or null.
    pub fn outer_call() -> &Cell<*const Outer>;
}
