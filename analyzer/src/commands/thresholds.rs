//! The options that tune the `growing` verdict.

use std::time::Duration;

use crate::growth::Thresholds;
use crate::units::{bytes, count, duration, percent};

#[derive(clap::Args, Clone, Copy)]
#[command(next_help_heading = "Growth")]
pub struct Options {
    /// Ignore what each process adds in its first DURATION, such as 30s [default: until its first mark]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    warmup: Option<Duration>,
    /// The least gain that is growth [default: 32KiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    growth_bytes: Option<u64>,
    /// The least gain in host blocks that is growth, however small they are [default: 256]
    #[arg(long, value_name = "COUNT", value_parser = |text: &str| count(text, 1..=u64::MAX))]
    growth_blocks: Option<u64>,
    /// The least number of rises [default: 6]
    #[arg(long, value_name = "COUNT", value_parser = |text: &str| count(text, 4..=48))]
    growth_steps: Option<u64>,
    /// The least time that a rise takes [default: 500ms]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    growth_span: Option<Duration>,
    /// The least part of the run that a rise takes [default: 10%]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    growth_share: Option<f64>,
    /// A rise has levelled off once it rests for this part of the time that it took [default: 25%]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    growth_rest: Option<f64>,
}

impl Options {
    pub fn thresholds(self) -> Thresholds {
        let default = Thresholds::DEFAULT;
        Thresholds {
            warmup: self.warmup,
            bytes: self.growth_bytes.unwrap_or(default.bytes),
            blocks: self.growth_blocks.unwrap_or(default.blocks),
            steps: self.growth_steps.map_or(default.steps, |steps| steps as usize),
            span: self.growth_span.unwrap_or(default.span),
            share: self.growth_share.unwrap_or(default.share),
            rest: self.growth_rest.unwrap_or(default.rest),
        }
    }
}

fn size(text: &str) -> Result<u64, String> {
    Some(bytes(text)?).filter(|&bytes| bytes >= 1).ok_or_else(|| "a size is at least 1 byte".into())
}
