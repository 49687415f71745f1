//! NVML, loaded at run time. It alone knows how much of a card this process has.

use super::driver::status_of;
use crate::store::arena::Slot;
use crate::store::scratch::Scratch;
use crate::{loader, settings};
use core::ffi::CStr;
use gpuleak_format::UNKNOWN;

struct Nvml {
    by_bus_id: usize,
    memory: usize,
    processes: usize,
}

/// `nvmlProcessInfo_v2_t`
#[derive(Clone, Copy)]
#[repr(C)]
struct Process {
    pid: u32,
    used: u64,
    instances: [u32; 2],
}

fn library() -> Option<&'static Nvml> {
    static NVML: Slot<Option<Nvml>> = Slot::new();
    NVML.get_or_set(|| Some(load()))?.as_ref()
}

fn load() -> Option<Nvml> {
    settings::get().filter(|settings| settings.nvml)?;
    let handle = loader::open(c"libnvidia-ml.so.1")?;
    // SAFETY: the handle is open for good.
    let symbol = |name| unsafe { loader::symbol(handle, name) };
    let nvml = Nvml {
        by_bus_id: symbol(c"nvmlDeviceGetHandleByPciBusId_v2")?,
        memory: symbol(c"nvmlDeviceGetMemoryInfo")?,
        // Version 3 has the same record, except in drivers 535.43 to 535.86, where it is 8 bytes longer.
        // Those all have version 2.
        processes: symbol(c"nvmlDeviceGetComputeRunningProcesses_v2")
            .or_else(|| symbol(c"nvmlDeviceGetComputeRunningProcesses_v3"))?,
    };
    // SAFETY: it takes no argument. NVML counts its users, so the program's own use is unaffected.
    (unsafe { status_of(symbol(c"nvmlInit_v2")?, [0; 3]) } == 0).then_some(nvml)
}

#[derive(Clone, Copy)]
pub struct Gpu {
    nvml: &'static Nvml,
    handle: usize,
}

impl Gpu {
    pub fn at(bus_id: &CStr) -> Option<Gpu> {
        let (nvml, mut handle) = (library()?, 0usize);
        // SAFETY: it takes a C string, and a place for a handle.
        let status =
            unsafe { status_of(nvml.by_bus_id, [bus_id.as_ptr() as usize, &raw mut handle as usize, 0]) };
        (status == 0).then_some(Gpu { nvml, handle })
    }

    /// What all processes have of the card.
    pub fn used(self) -> Option<u64> {
        let mut memory = [0u64; 3];
        // SAFETY: it takes a handle, and a place for the total, free and used bytes.
        let status = unsafe { status_of(self.nvml.memory, [self.handle, memory.as_mut_ptr() as usize, 0]) };
        (status == 0).then_some(memory[2])
    }

    /// What `pid` has of it. The inner `None` means that no such process is listed.
    pub fn used_by(self, pid: u32) -> Option<Option<u64>> {
        let mut list = Scratch::filled(512, Process { pid: 0, used: 0, instances: [0; 2] })?;
        let mut count = list.len() as u32;
        // SAFETY: it takes a handle, and the list's length and place.
        let status = unsafe {
            status_of(self.nvml.processes, [self.handle, &raw mut count as usize, list.as_mut_ptr() as usize])
        };
        let found =
            list.iter().take(count as usize).find(|process| process.pid == pid).map(|process| process.used);
        (status == 0 && found != Some(UNKNOWN)).then_some(found)
    }
}
