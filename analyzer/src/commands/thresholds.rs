//! The options that tune the `growing` verdict.

use std::time::Duration;

use crate::facts::thresholds::Thresholds;
use crate::util::units::{bytes, count, duration};

#[derive(clap::Args, Clone, Copy)]
#[command(next_help_heading = "Growth")]
pub struct Options {
    /// Ignore what each process adds in its first DURATION, such as 30s [default: until its first mark]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    warmup: Option<Duration>,
    /// The least gain that is growth [default: 32KiB, and 1MiB for a library's or in Python's small objects]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    growth_bytes: Option<u64>,
    /// The least gain in host blocks that is growth, however small they are [default: 256]
    #[arg(long, value_name = "COUNT", value_parser = |text: &str| count(text, 1..=u64::MAX))]
    growth_blocks: Option<u64>,
}

impl Options {
    pub fn thresholds(self) -> Thresholds {
        Thresholds {
            warmup: self.warmup,
            bytes: self.growth_bytes,
            blocks: self.growth_blocks,
            all_loop: false,
        }
    }
}

fn size(text: &str) -> Result<u64, String> {
    Some(bytes(text)?).filter(|&bytes| bytes >= 1).ok_or_else(|| "a size is at least 1 byte".into())
}
