//! The options that tune the `growing` verdict.

use std::time::Duration;

use crate::growth::Thresholds;
use crate::units::{bytes, quantity};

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
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u64).range(1..))]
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

fn duration(text: &str) -> Result<Duration, &'static str> {
    let units =
        [("ms", 1e-3), ("", 1.0), ("s", 1.0), ("m", 60.0), ("min", 60.0), ("h", 3600.0), ("d", 86400.0)];
    let duration = quantity(text, &units).and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or("a duration is a number with ms, s, m, h or d, such as 1.5s")
}

fn size(text: &str) -> Result<u64, &'static str> {
    let bytes = bytes(text).ok().filter(|&bytes| bytes >= 1);
    bytes.ok_or("a size is at least 1 byte, in B, KiB, MiB or GiB, such as 64KiB")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::percent;

    #[test]
    fn quantities_have_units() {
        assert_eq!(
            ["250ms", "1.5", "2m"].map(|text| duration(text).unwrap().as_millis()),
            [250, 1500, 120_000]
        );
        assert_eq!(["100", "64KiB", "1.5m"].map(|text| size(text).unwrap()), [100, 65536, 1_572_864]);
        assert_eq!(percent("50%"), Ok(0.5));
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "s", "-1", "1e9", "nan", "1.2.3", "5 weeks", "é"] {
            assert!(duration(text).is_err() && size(text).is_err() && percent(text).is_err(), "{text}");
        }
        assert!(size("0").is_err() && percent("0.5").is_err() && duration(&"9".repeat(30)).is_err());
    }
}
