//! Reads a running process's totals again and again, without the rest of its trace.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{Ordering::Acquire, fence};

use foldhash::{HashMap, HashSet};
use gpuleak_format::{Failure, Header, Site, TALLY_SITES, Tag, Tally};
use zerocopy::{FromBytes, FromZeros, IntoBytes};

use super::Cause;
use super::follow::{Tail, add_shares};
use super::records::Record;

/// The figures of one moment.
#[derive(Default)]
pub struct Figures {
    /// Bytes and objects, by the first site of a tally.
    pub totals: HashMap<u32, [[i64; 2]; TALLY_SITES]>,
    /// By where each record is.
    pub failures: HashMap<u64, Failure>,
}

pub struct Meter {
    file: File,
    tail: Tail,
    /// The sites that measure the process, and count no allocation.
    pub gauges: HashSet<u32>,
    /// The sites of the samples of Python's small objects.
    pub small_objects: HashSet<u32>,
}

impl Meter {
    pub fn new(file: File) -> Meter {
        Meter {
            file,
            tail: Tail::new(&[Tag::Tally, Tag::Failure]),
            gauges: HashSet::default(),
            small_objects: HashSet::default(),
        }
    }

    pub fn read(&mut self) -> Result<Figures, Cause> {
        // Another thread's record can be caught half written.
        self.read_once().or_else(|_| self.read_once())
    }

    fn read_once(&mut self) -> Result<Figures, Cause> {
        let mut header = Header::new_zeroed();
        self.file.read_exact_at(header.as_mut_bytes(), 0)?;
        // Pairs with the shim's store of `end`.
        fence(Acquire);
        let mut figures = Figures::default();
        self.tail.read(&self.file, header.end, |Record { tag, offset, payload }| match tag {
            Tag::Tally => {
                let Ok((tally, _)) = Tally::read_from_prefix(payload) else { return };
                add_shares(figures.totals.entry(tally.first_site).or_insert([[0; 2]; TALLY_SITES]), &tally);
            }
            Tag::Failure => {
                figures
                    .failures
                    .extend(Failure::read_from_prefix(payload).map(|(failure, _)| (offset, failure)));
            }
            Tag::Site => {
                let Ok((site, _)) = Site::read_from_prefix(payload) else { return };
                self.gauges.extend((site.flags & Site::GAUGE != 0).then_some(site.id));
                let is_small = site.flags & Site::PYTHON_OBJECT != 0 && site.weight() > 1;
                self.small_objects.extend(is_small.then_some(site.id));
            }
            _ => {}
        })?;
        Ok(figures)
    }
}
