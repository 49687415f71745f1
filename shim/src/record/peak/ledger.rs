//! The exact peaks of mappings, of CUDA's memory and of each pool's blocks.
//!
//! The tallies can't give these: an object is counted there at once, while an earlier free may still
//! wait for the registry. So the ledger has totals of its own, which change only as the registry does.

use super::heap;
use crate::record::{Image, Stamp};
use crate::store::arena::{DENSE, SPARSE};
use crate::store::map::{Key, Map};
use crate::store::numbered::Numbered;
use crate::trace::{Live, field};
use core::sync::atomic::{AtomicI64, Ordering::*, fence};
use gpuleak_format::{Memory, Peak, PeakShare, Site, Tag};
use zerocopy::IntoBytes;

pub struct Ledger {
    entries: Numbered<Entry>,
    accounts: Map<Account>,
    last_id: u32,
    /// The object that is being added. It often moves to another site before the change is over.
    arriving: Option<(Stamp, i64)>,
    /// The accounts that have risen in this change.
    risen: [Option<&'static Account>; 4],
    /// What this change adds to host memory.
    host_bytes: i64,
}

/// The running totals behind a [`Peak`]. They are atomic only because a [`Map`] shares its values.
struct Account {
    record: Live<Peak>,
    total: AtomicI64,
    /// How much of `total` is in pools' blocks and Python's objects. Of two moments with the same
    /// total, the one with more of that says more about the program, and is the peak.
    used: AtomicI64,
    high: [AtomicI64; 2],
    /// For a pool, its chunks.
    reserved: AtomicI64,
}

/// What a site counts towards.
#[derive(Clone, Copy, Default)]
struct Entry {
    /// 0 if it counts towards nothing.
    weight: i64,
    flags: u32,
    /// Those of its kind of memory, unless that is the host's, and of its pool.
    accounts: [Option<&'static Account>; 2],
    record: Option<Live<PeakShare>>,
}

fn add(figure: &AtomicI64, bytes: i64) {
    figure.store(figure.load(Relaxed).wrapping_add(bytes), Relaxed);
}

impl Account {
    /// What a pool takes of its kind of memory. It need not tell of its chunks.
    fn taken(&self) -> i64 {
        self.total.load(Relaxed).max(self.reserved.load(Relaxed))
    }

    fn note_peak(&self, image: &Image) {
        let now = [&self.total, &self.used].map(|figure| figure.load(Relaxed));
        if now > self.high.each_ref().map(|figure| figure.load(Relaxed)) {
            self.high.iter().zip(now).for_each(|(high, now)| high.store(now, Relaxed));
            let number = field!(self.record, number);
            number.store(number.load(Relaxed) + 1, Release);
            field!(self.record, time).store(image.trace.now(), Relaxed);
        }
        let (most, reserved) = (field!(self.record, reserved), self.reserved.load(Relaxed).max(0) as u64);
        if reserved > most.load(Relaxed) {
            most.store(reserved, Relaxed);
        }
    }
}

impl Ledger {
    pub fn new() -> Option<&'static mut Ledger> {
        SPARSE.put(Ledger {
            entries: Numbered::new(),
            accounts: Map::new(4)?,
            last_id: heap::ID,
            arriving: None,
            risen: [None; _],
            host_bytes: 0,
        })
    }

    /// Begins a change that adds an object.
    pub fn announce(&mut self, stamp: Stamp, bytes: u64) {
        self.arriving = Some((stamp, bytes as i64));
    }

    /// One step of a change. `None` if there is no room.
    pub fn post(&mut self, image: &Image, stamp: Stamp, bytes: i64, objects: i64) -> Option<()> {
        if objects == -1 && self.arriving.take_if(|arriving| *arriving == (stamp, -bytes)).is_some() {
            return Some(());
        }
        if stamp.site() < image.sites.first {
            return Some(());
        }
        let entry = match self.entries.get(stamp.site()) {
            Some(entry) => entry,
            None => {
                let entry = self.open(image, stamp)?;
                self.entries.get_or_add(stamp.site(), || Some(DENSE.put(entry)?))?
            }
        };
        entry.change_share(bytes, objects);
        let ([memory, pool], weighted) = (entry.accounts, bytes.wrapping_mul(entry.weight));
        let is_within = entry.flags & (Site::POOL_BLOCK | Site::PYTHON_OBJECT) != 0;
        let taken = match pool {
            Some(pool) => {
                let before = pool.taken();
                add(if is_within { &pool.total } else { &pool.reserved }, weighted);
                pool.taken() - before
            }
            None if is_within => 0,
            None => weighted,
        };
        match memory {
            Some(memory) => {
                add(&memory.total, taken);
                add(&memory.used, if is_within { weighted } else { 0 });
            }
            None => self.host_bytes += taken,
        }
        for account in entry.accounts.into_iter().flatten().filter(|_| bytes > 0) {
            match self.risen.iter_mut().find(|slot| slot.is_none_or(|other| core::ptr::eq(other, account))) {
                Some(slot) => *slot = Some(account),
                None => account.note_peak(image),
            }
        }
        Some(())
    }

    /// Ends a change. Only now are the totals those of a moment in the program.
    pub fn close(&mut self, image: &Image) -> Option<()> {
        if let Some((stamp, bytes)) = self.arriving.take() {
            self.post(image, stamp, bytes, 1)?;
        }
        self.risen.iter_mut().map_while(Option::take).for_each(|account| account.note_peak(image));
        if self.host_bytes != 0 {
            image.heap_peak.count(core::mem::take(&mut self.host_bytes), image.trace);
        }
        Some(())
    }

    #[cold]
    fn open(&mut self, image: &Image, stamp: Stamp) -> Option<Entry> {
        let Some(site) = image.site_record(stamp) else { return Some(Entry::default()) };
        let is = |flags| site.flags & flags != 0;
        let memory = match Memory::from_code(site.memory) {
            _ if is(Site::PYTHON_OBJECT) => Memory::Mapped,
            Some(memory) if memory != Memory::Handle && !is(Site::VIEW) => memory,
            _ => return Some(Entry::default()),
        };
        let device = if memory == Memory::Device { site.device.into() } else { -1 };
        let mut accounts = [None; 2];
        if memory != Memory::Host {
            accounts[0] = Some(self.account(image, 0, memory, device)?);
        }
        if is(Site::CHUNK | Site::POOL_BLOCK) && site.pool != 0 {
            accounts[1] = Some(self.account(image, site.pool, memory, device)?);
        }
        let id = |account: Option<&Account>| account.map_or(0, |it| field!(it.record, id).load(Relaxed));
        let head = [site.id, 0, id(accounts[0]), id(accounts[1].filter(|_| is(Site::POOL_BLOCK)))];
        let record = match head {
            [.., 0, 0] => None,
            _ => Some(image.trace.append_live(Tag::PeakShare, head.as_bytes())?),
        };
        Some(Entry { weight: site.weight() as i64, flags: site.flags, accounts, record })
    }

    fn account(&mut self, image: &Image, pool: u32, memory: Memory, device: i32) -> Option<&'static Account> {
        self.accounts.get_or_add(Key::of([pool.into(), memory as u64, device as u64]), || {
            self.last_id += 1;
            let record = super::append(image.trace, self.last_id, pool, memory, device)?;
            let (total, used, high, reserved) = Default::default();
            Some(Account { record, total, used, high, reserved })
        })
    }
}

impl Entry {
    fn change_share(&self, bytes: i64, objects: i64) {
        let Some(record) = self.record else { return };
        // SAFETY: the record is mapped for good, and only the holder of the ledger reaches it.
        let share = unsafe { &mut *record.as_ptr() };
        for (saved, account) in share.saved.iter_mut().zip(self.accounts) {
            let number = account.map_or(0, |account| field!(account.record, number).load(Relaxed));
            if saved.number != number {
                // In this order the file is right wherever a kill or a reader comes.
                saved.share = share.now;
                fence(Release);
                saved.number = number;
                fence(Release);
            }
        }
        share.now.bytes = share.now.bytes.wrapping_add(bytes);
        share.now.objects += objects;
    }
}
