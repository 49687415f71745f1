//! Says what a trace could not see.

use gpuleak_format::{Header, Memory, NoteKind};

use crate::facts::image::Image;
use crate::facts::thresholds::Thresholds;
use crate::report::{Ended, Group, Verdict};

pub fn notes(image: &Image, ended: Ended, thresholds: &Thresholds) -> Vec<String> {
    let mut notes: Vec<String> =
        image.notes.iter().filter_map(|(kind, subject)| note(*kind, subject.as_deref())).collect();
    if image.exit_scan.or(image.interim_scan).is_some_and(|scan| scan.threads_partly_seen != 0) {
        notes.push(
            "Some threads could not be stopped, so a block that only a register held shows as lost.".into(),
        );
    }
    let is_main = image.header.flags & (Header::MAIN | Header::RANK_MAIN) != 0;
    let is_last_main = is_main && ended != Ended::Exec;
    if let Some(warmup) =
        image.timeline.warmup(thresholds).filter(|_| is_last_main && image.timeline.is_all_warmup(thresholds))
    {
        notes.push(format!(
            "Warm-up ends at {:.1} s, which leaves too little of the run to show growth. --warmup sets another end.",
            warmup as f64 / 1e9
        ));
    }
    if let Some(scan) = image.interim_scan {
        notes.push(format!(
            "Lost blocks and holders are as of the check at {:.1} s. Later blocks were not checked.",
            scan.time as f64 / 1e9
        ));
    } else if image.exit_scan.is_none() && !is_main {
        match ended {
            Ended::Exec => {}
            Ended::Running => notes.push("Still running, so not checked for lost blocks.".into()),
            _ => notes.push("Ended without the check for lost blocks, as a killed process does.".into()),
        }
    }
    notes.sort();
    notes.dedup();
    notes
}

/// Why something of the GPU's that looks lost may be held from device memory.
pub fn unread_device(image: &Image, groups: &[Group]) -> Option<&'static str> {
    groups.iter().any(Group::is_lost_on_gpu).then_some(())?;
    let has = |kind| image.notes.iter().any(|note| note.0 == Some(kind));
    let holds_some = |group: &Group| {
        matches!(group.memory, Memory::Device | Memory::Managed)
            && matches!(group.verdict, Verdict::Reachable | Verdict::Growing)
    };
    if has(NoteKind::DeviceReadInPart) {
        Some("Device memory was read only up to the bound, so what only the rest points to looks lost.")
    } else if has(NoteKind::DeviceNotRead) || image.interim_scan.is_some() && groups.iter().any(holds_some) {
        Some("Some device memory could not be read, so what only that points to looks lost.")
    } else {
        None
    }
}

fn note(kind: Option<NoteKind>, subject: Option<&str>) -> Option<String> {
    let (unnamed, subject) = (subject.is_none(), subject.unwrap_or("(unnamed)"));
    Some(match kind {
        // These matter only beside a leak.
        Some(NoteKind::DeviceNotRead | NoteKind::DeviceReadInPart) => return None,
        Some(NoteKind::OwnOperatorNew) => {
            let whose = if unnamed { "The program" } else { subject };
            format!("{whose} has its own operator new, which is traced only where it calls malloc.")
        }
        Some(NoteKind::UnseenAllocations) => {
            let whose = if unnamed { "Some".into() } else { format!("{subject}'s") };
            format!(
                "{whose} allocations and frees bypassed the hooks, as with RTLD_DEEPBIND. What only they hold, or have freed, can look lost."
            )
        }
        Some(NoteKind::SampledMode) => {
            "GPULEAK_MODE=sampled: the totals of host blocks under 16 KiB are estimates from 1 in 64, and a leak of a few can be missed.".into()
        }
        Some(NoteKind::GpuMode) => "GPULEAK_MODE=gpu: host blocks under 1 MiB are in no total, so their leaks are not reported.".into(),
        Some(NoteKind::UnknownPython) => {
            format!("The frames of Python {subject} can't be read, so stacks are native only.")
        }
        Some(NoteKind::UnknownEntryPoint) => {
            format!("An unknown version of the CUDA call {subject} was not traced.")
        }
        Some(NoteKind::PoolNotHooked) => {
            format!(
                "This build of {subject} doesn't match its hook, so the blocks in its pool were not traced."
            )
        }
        None => format!("A newer libgpuleak.so left a note about {subject} that this gpuleak doesn't know."),
    })
}
