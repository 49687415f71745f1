//! The shim's own questions to the driver. None creates a context, or waits for the GPU.
//!
//! Those that involve a context or a pool take a [`Question`]. Any other handle or address is one
//! that the program's call in progress was given or is about to return, so it can't have ended.

use super::endings::Question;
use crate::loader::Library;
use crate::loader::real::c_name;
use crate::store::arena::{SPARSE, Slot};
use crate::sys::task;
use crate::sys::text::{Text, c_bytes};
use core::ffi::CStr;

macro_rules! queries {
    ($($name:ident),*) => {
        #[allow(non_snake_case)]
        struct Driver {
            pid: u32,
            $($name: Option<usize>,)*
        }

        fn look_up(library: Library) -> Driver {
            Driver { pid: task::pid(), $($name: library.own_symbol(c_name!($name)),)* }
        }
    };
}

queries!(
    cuCtxGetCurrent,
    cuCtxGetDevice,
    cuCtxPushCurrent_v2,
    cuCtxPopCurrent_v2,
    cuDevicePrimaryCtxGetState,
    cuDevicePrimaryCtxRetain,
    cuDevicePrimaryCtxRelease_v2,
    cuCtxFromGreenCtx,
    cuMemGetInfo_v2,
    cuDeviceTotalMem_v2,
    cuDeviceGetName,
    cuDeviceGetPCIBusId,
    cuGetErrorName,
    cuStreamIsCapturing,
    cuPointerGetAttribute,
    cuMemPoolGetAttribute,
    cuThreadExchangeStreamCaptureMode,
    cuStreamGetCaptureInfo_v2,
    cuDeviceGetGraphMemAttribute,
    cuMemGetAccess,
    cuMemHostRegister_v2,
    cuStreamCreate,
    cuStreamQuery,
    cuStreamDestroy_v2,
    cuMemcpyDtoHAsync_v2
);

static DRIVER: Slot<Driver> = Slot::new();

/// Learns where the driver is from one of its functions, and keeps it loaded.
#[inline]
pub fn find(function: usize) {
    if DRIVER.get().is_none() {
        look_for(function);
    }
}

#[cold]
#[inline(never)]
fn look_for(function: usize) -> Option<()> {
    // The function may be that of a tool in front of the driver.
    let is_driver =
        |library: &Library| crate::sys::text::file_name(library.name()).starts_with(b"libcuda.so");
    let library = Library::holding(function)
        .filter(is_driver)
        .or_else(|| Library::first_where(&mut { is_driver }))
        .or(Library::holding(function))?;
    // Without contexts it is a stand-in for a few functions, and the driver may be loaded later.
    library.own_symbol(c"cuCtxGetCurrent")?;
    library.keep_loaded();
    DRIVER.set(SPARSE.put(look_up(library))?);
    Some(())
}

/// Whether this is a forked child of the process that used the driver.
pub fn is_inherited() -> bool {
    DRIVER.get().is_some_and(|driver| driver.pid != task::pid())
}

/// Calls a C function that takes at most six integers or pointers, and returns a status.
///
/// # Safety
/// `function` is such a function, and the arguments are right for it.
pub unsafe fn status_of<const N: usize>(function: usize, given: [usize; N]) -> u32 {
    type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize) -> u32;
    let [a, b, c, d, e, f] = core::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
    // SAFETY: the caller vouches for it, and surplus arguments are ignored.
    crate::sys::keeping_errno(|| unsafe {
        core::mem::transmute::<usize, Function>(function)(a, b, c, d, e, f)
    })
}

/// The call's status, or `None` if the driver lacks the function.
macro_rules! status {
    ($name:ident($($argument:expr),*)) => {{
        let arguments = [$($argument as usize),*];
        let function = DRIVER.get().and_then(|driver| driver.$name);
        // SAFETY: each use passes what the header declares, with places of at least the declared size.
        function.map(|function| unsafe { status_of(function, arguments) })
    }};
}

macro_rules! ask {
    ($($call:tt)*) => {
        status!($($call)*).filter(|&status| status == 0).map(drop)
    };
}

pub fn current_context() -> Option<usize> {
    let mut context = 0usize;
    ask!(cuCtxGetCurrent(&raw mut context)).map(|()| context).filter(|&context| context != 0)
}

pub fn current_device(_: &Question) -> Option<u32> {
    let mut device = 0u32;
    ask!(cuCtxGetDevice(&raw mut device)).map(|()| device)
}

/// `None` once the driver has shut down.
pub fn primary_is_active(device: u32) -> Option<bool> {
    let (mut flags, mut active) = (0u32, 0u32);
    ask!(cuDevicePrimaryCtxGetState(device, &raw mut flags, &raw mut active)).map(|()| active != 0)
}

/// The handle of a primary context that the program's call in progress has just retained.
pub fn retained_primary(device: u32) -> Option<usize> {
    let mut context = 0usize;
    ask!(cuDevicePrimaryCtxRetain(&raw mut context, device))?;
    ask!(cuDevicePrimaryCtxRelease_v2(device));
    Some(context)
}

pub fn context_of_green(green: usize) -> Option<usize> {
    let mut context = 0usize;
    ask!(cuCtxFromGreenCtx(&raw mut context, green)).map(|()| context)
}

/// Makes `context`, which must be alive, the current one during `query`.
pub fn within<T>(_: &Question, context: usize, query: impl FnOnce() -> Option<T>) -> Option<T> {
    let mut popped = 0usize;
    ask!(cuCtxPushCurrent_v2(context))?;
    let answer = query();
    ask!(cuCtxPopCurrent_v2(&raw mut popped));
    answer
}

/// The free and the total bytes of the current context's card.
pub fn free_and_total(_: &Question) -> Option<(u64, u64)> {
    let (mut free, mut total) = (0u64, 0u64);
    ask!(cuMemGetInfo_v2(&raw mut free, &raw mut total)).map(|()| (free, total))
}

pub fn total_memory(device: u32) -> Option<u64> {
    let mut total = 0u64;
    ask!(cuDeviceTotalMem_v2(&raw mut total, device)).map(|()| total)
}

pub fn model(device: u32, buffer: &mut [u8; 96]) -> Option<&CStr> {
    ask!(cuDeviceGetName(buffer.as_mut_ptr(), buffer.len(), device))?;
    CStr::from_bytes_until_nul(buffer).ok()
}

pub fn bus_id(device: u32, buffer: &mut [u8; 32]) -> Option<&CStr> {
    ask!(cuDeviceGetPCIBusId(buffer.as_mut_ptr(), buffer.len(), device))?;
    CStr::from_bytes_until_nul(buffer).ok()
}

pub fn is_capturing(stream: usize) -> bool {
    let mut status = 0u32;
    ask!(cuStreamIsCapturing(stream, &raw mut status)).is_some() && status != 0
}

/// The graph that a stream is being captured into, while that goes well.
pub fn captured_graph(stream: usize) -> Option<usize> {
    const ACTIVE: u32 = 1;
    let (mut status, mut id, mut graph) = (0u32, 0u64, 0usize);
    ask!(cuStreamGetCaptureInfo_v2(stream, &raw mut status, &raw mut id, &raw mut graph, 0, 0))?;
    Some(graph).filter(|&graph| status == ACTIVE && graph != 0)
}

/// What the card has set aside for graphs' allocations, used or not.
pub fn reserved_for_graphs(_: &Question, device: u32) -> Option<u64> {
    const RESERVED_NOW: usize = 2;
    let mut bytes = 0u64;
    during_any_capture(|| ask!(cuDeviceGetGraphMemAttribute(device, RESERVED_NOW, &raw mut bytes)))
        .map(|()| bytes)
}

/// Whether a device has access to the virtual memory at `address`.
pub fn may_read(device: u32, address: usize) -> bool {
    const DEVICE: u32 = 1;
    const READ: u64 = 1;
    let (mut flags, location) = (0u64, [DEVICE, device]);
    ask!(cuMemGetAccess(&raw mut flags, location.as_ptr(), address)).is_some() && flags & READ != 0
}

/// For all contexts, until the current one ends.
pub fn pin(_: &Question, address: usize, bytes: usize) -> Option<()> {
    const PORTABLE: u32 = 1;
    const ALREADY_PINNED: u32 = 712;
    matches!(status!(cuMemHostRegister_v2(address, bytes, PORTABLE))?, 0 | ALREADY_PINNED).then_some(())
}

/// One that doesn't wait for the default stream.
pub fn new_stream(_: &Question) -> Option<usize> {
    const NON_BLOCKING: u32 = 1;
    let mut stream = 0usize;
    ask!(cuStreamCreate(&raw mut stream, NON_BLOCKING)).map(|()| stream)
}

pub fn destroy_stream(_: &Question, stream: usize) {
    ask!(cuStreamDestroy_v2(stream));
}

/// # Safety
/// The bytes at `to` may be written until the stream is idle.
pub unsafe fn start_copy(_: &Question, to: usize, from: usize, bytes: usize, stream: usize) -> Option<()> {
    ask!(cuMemcpyDtoHAsync_v2(to, from, bytes, stream))
}

/// Whether a stream's work has succeeded. `None` while it goes on.
pub fn outcome_of(_: &Question, stream: usize) -> Option<bool> {
    const NOT_READY: u32 = 600;
    let status = status!(cuStreamQuery(stream));
    (status != Some(NOT_READY)).then_some(status == Some(0))
}

#[derive(Clone, Copy)]
pub enum Attribute {
    Context = 1,
    /// 1 for the host.
    MemoryType = 2,
    Device = 9,
    RangeSize = 12,
    Pool = 17,
}

pub fn attribute(pointer: usize, attribute: Attribute) -> Option<usize> {
    let mut value = 0usize;
    during_any_capture(|| ask!(cuPointerGetAttribute(&raw mut value, attribute, pointer))).map(|()| value)
}

pub fn reserved_by(_: &Question, pool: usize) -> Option<u64> {
    const RESERVED_NOW: usize = 5;
    let mut bytes = 0u64;
    during_any_capture(|| ask!(cuMemPoolGetAttribute(pool, RESERVED_NOW, &raw mut bytes))).map(|()| bytes)
}

/// A call that CUDA holds to be unsafe would spoil a capture that any thread is making.
pub fn during_any_capture<T>(query: impl FnOnce() -> T) -> T {
    const RELAXED: u32 = 2;
    let mut mode = RELAXED;
    let exchanged = ask!(cuThreadExchangeStreamCaptureMode(&raw mut mode));
    let result = query();
    exchanged.and_then(|()| ask!(cuThreadExchangeStreamCaptureMode(&raw mut mode)));
    result
}

/// `runtime` is a function of the runtime that returned the error, if the driver didn't.
pub fn error_name(error: u32, runtime: Option<usize>) -> Text<80> {
    let mut name = 0usize;
    match runtime {
        None => _ = ask!(cuGetErrorName(error, &raw mut name)),
        Some(function) => {
            if let Some(function) =
                Library::holding(function).and_then(|library| library.own_symbol(c"cudaGetErrorName"))
            {
                // SAFETY: that is the function's signature.
                name = unsafe {
                    core::mem::transmute::<usize, unsafe extern "C" fn(u32) -> usize>(function)(error)
                };
            }
        }
    }
    // SAFETY: both give a static string, or leave the pointer null.
    match unsafe { c_bytes(name) } {
        [] => Text::of(format_args!("CUDA error {error}")),
        name => Text::new().push(name).clone(),
    }
}
