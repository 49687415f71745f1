//! A process that left no trace, and is no helper.

use gpuleak_format::Obstacle;

pub struct Untraced {
    pub path: String,
    pub pid: Option<u32>,
    /// `None` for one that only a newer gpuleak knows.
    pub obstacle: Option<Obstacle>,
}

impl Untraced {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}
