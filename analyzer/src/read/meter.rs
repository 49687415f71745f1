//! Reads a running process's totals again and again, without the rest of its trace.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use foldhash::{HashMap, HashSet};
use gpuleak_format::{Envelope, Failure, HEADER_BYTES, Header, Site, TALLY_SITES, Tag, Tally};
use zerocopy::{FromBytes, FromZeros, IntoBytes};

use super::Cause;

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
    /// The records whose figures change, and the space that may yet become one.
    live: Vec<Range<u64>>,
    seen: u64,
    /// The sites that measure the process, and count no allocation.
    pub gauges: HashSet<u32>,
}

impl Meter {
    pub fn new(file: File) -> Meter {
        Meter { file, live: Vec::new(), seen: HEADER_BYTES as u64, gauges: HashSet::default() }
    }

    pub fn read(&mut self) -> Result<Figures, Cause> {
        let mut header = Header::new_zeroed();
        self.file.read_exact_at(header.as_mut_bytes(), 0)?;
        if header.end > self.file.metadata()?.len() || header.end < self.seen {
            return Err(Cause::damaged("the header gives an impossible length"));
        }
        self.keep(self.seen..header.end);
        self.seen = header.end;
        let (mut figures, mut bytes) = (Figures::default(), Vec::new());
        for range in std::mem::take(&mut self.live) {
            bytes.resize((range.end - range.start) as usize, 0);
            self.file.read_exact_at(&mut bytes, range.start)?;
            self.walk(&bytes, range.start, &mut figures)?;
        }
        Ok(figures)
    }

    fn walk(&mut self, mut bytes: &[u8], mut offset: u64, figures: &mut Figures) -> Result<(), Cause> {
        while let Ok((word, rest)) = u64::read_from_prefix(bytes) {
            let envelope = Envelope::from_word(word);
            let damaged = || Cause::damaged(format!("the record at byte {offset} has an impossible length"));
            let (payload, rest) =
                rest.split_at_checked(usize::from(envelope.words) * 8).ok_or_else(damaged)?;
            let tag = Tag::from_code(envelope.tag);
            if tag == Some(Tag::Tally) {
                let (tally, _) = Tally::read_from_prefix(payload).map_err(|_| damaged())?;
                let sums = figures.totals.entry(tally.first_site).or_insert([[0; 2]; TALLY_SITES]);
                for (sum, share) in sums.iter_mut().zip(&tally.shares) {
                    *sum = [sum[0].wrapping_add(share.bytes), sum[1].wrapping_add(share.objects)];
                }
            } else if tag == Some(Tag::Failure) {
                figures.failures.insert(offset, Failure::read_from_prefix(payload).map_err(|_| damaged())?.0);
            } else if tag == Some(Tag::Site) {
                let (site, _) = Site::read_from_prefix(payload).map_err(|_| damaged())?;
                self.gauges.extend((site.flags & Site::GAUGE != 0).then_some(site.id));
            }
            let end = offset + 8 + payload.len() as u64;
            if word == 0 || matches!(tag, Some(Tag::Tally | Tag::Failure | Tag::Pending)) {
                self.keep(offset..end);
            }
            (bytes, offset) = (rest, end);
        }
        Ok(())
    }

    fn keep(&mut self, range: Range<u64>) {
        match self.live.last_mut() {
            Some(last) if last.end == range.start => last.end = range.end,
            _ => self.live.push(range),
        }
    }
}
