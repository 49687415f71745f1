//! How each process image ended.

use foldhash::HashMap;
use gpuleak_format::{Header, State};

use super::image::Image;
use crate::read::Liveness;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ended {
    Exit { status: i32 },
    Exec,
    Signal { number: i32 },
    Running,
    Unknown,
}

impl Ended {
    pub fn name(self) -> &'static str {
        match self {
            Ended::Exit { .. } => "exit",
            Ended::Exec => "exec",
            Ended::Signal { .. } => "signal",
            Ended::Running => "running",
            Ended::Unknown => "unknown",
        }
    }
}

/// One for each image. They are in the order in which they began.
pub fn endings(images: &[Image]) -> Vec<Ended> {
    // `exec` keeps all of this. Without a start time, only the run tells a reused pid apart.
    let process = |header: &Header| {
        let run = if header.start_ticks == 0 { header.run } else { 0 };
        (header.host, header.boot, header.pid_namespace, header.pid, header.start_ticks, run)
    };
    let last: HashMap<_, _> =
        images.iter().enumerate().map(|(index, image)| (process(&image.header), index)).collect();
    let ending = |(index, image): (usize, &Image)| match State::from_code(image.header.state) {
        Some(State::Exit) => Ended::Exit { status: image.header.status & 0xff },
        Some(State::Signal) => Ended::Signal { number: image.header.status },
        Some(State::Exec) => Ended::Exec,
        _ if image.header.flags & Header::REPLACED != 0 => Ended::Exec,
        _ if last[&process(&image.header)] != index => Ended::Exec,
        _ if image.liveness == Liveness::Alive => Ended::Running,
        _ => Ended::Unknown,
    };
    images.iter().enumerate().map(ending).collect()
}
