//! A process's use of one GPU. `None` is a figure that could not be measured.

use gpuleak_format::{self as format, Source, UNKNOWN};

#[derive(Clone, Debug)]
pub struct Device {
    pub ordinal: u32,
    pub model: Option<String>,
    pub source: Source,
    /// Of the reading.
    pub time: u64,
    pub total: Option<u64>,
    pub used: Option<u64>,
    pub traced: Option<u64>,
    pub share: DriverShare,
}

#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct DriverShare {
    pub contexts: Option<u64>,
    pub code: Option<u64>,
    pub handles: Option<u64>,
    pub rounding: Option<u64>,
}

impl Device {
    pub fn new(record: &format::Device, model: Option<String>) -> Device {
        let known = |figure| Some(figure).filter(|&figure| figure != UNKNOWN);
        let source = Source::from_code(record.source).unwrap_or(Source::Unknown);
        Device {
            ordinal: record.ordinal,
            model,
            source,
            time: record.time,
            total: known(record.total),
            used: known(record.used).filter(|_| source != Source::Unknown),
            traced: known(record.traced),
            share: DriverShare {
                contexts: known(record.contexts),
                code: known(record.code),
                handles: known(record.handles),
                rounding: known(record.rounding),
            },
        }
    }

    pub fn driver(&self) -> Option<u64> {
        let DriverShare { contexts, code, handles, rounding } = self.share;
        [contexts, code, handles, rounding].into_iter().try_fold(0u64, |sum, part| sum.checked_add(part?))
    }

    /// The remainder. It is negative where the parts add up to more than was used.
    pub fn unexplained(&self) -> Option<i64> {
        (i128::from(self.used?) - i128::from(self.traced?) - i128::from(self.driver()?)).try_into().ok()
    }
}
