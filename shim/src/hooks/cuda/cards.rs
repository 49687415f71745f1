//! The device table: this process's use of each GPU, and how much of that is explained.

use super::endings::Question;
use super::meter::Share;
use super::nvml::Gpu;
use super::{contexts, driver, exports, graphs, pools};
use crate::hooks;
use crate::process::image;
use crate::record::registry::{Registry, Space};
use crate::store::arena::{SPARSE, Slot};
use crate::sys::task;
use crate::sys::try_lock::TryLock;
use crate::trace::Live;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::*};
use gpuleak_format::{Device, Source, Tag, UNKNOWN};
use zerocopy::IntoBytes;

const READING_INTERVAL: u64 = 250_000_000;

pub struct Card {
    pub ordinal: u32,
    /// The number of its primary context, or 0.
    pub primary: AtomicU32,
    /// The sequence number at which a context on it last ended.
    pub last_teardown: AtomicU64,
    /// A forked child can use neither the driver nor NVML.
    pid: u32,
    gpu: Option<Gpu>,
    total: u64,
    /// NVML began to list our pid with our first context, so it is not another namespace's.
    nvml_knows_us: AtomicBool,
    /// What the driver last said that it has set aside for graphs' memory.
    graph_reserve: AtomicU64,
    last_read: AtomicU64,
    record: TryLock<Option<Live<Device>>>,
}

static CARDS: [Slot<Card>; 64] = [const { Slot::new() }; _];

pub fn get(ordinal: u32) -> Option<&'static Card> {
    let slot = CARDS.get(ordinal as usize)?;
    slot.get().or_else(|| {
        let card = Card {
            ordinal,
            primary: 0.into(),
            last_teardown: 0.into(),
            pid: task::pid(),
            total: driver::total_memory(ordinal)?,
            gpu: driver::bus_id(ordinal, &mut [0; 32]).and_then(Gpu::at),
            nvml_knows_us: false.into(),
            graph_reserve: 0.into(),
            last_read: 0.into(),
            record: TryLock::new(None),
        };
        Some(slot.set(SPARSE.put(card)?))
    })
}

pub fn all() -> impl Iterator<Item = &'static Card> {
    CARDS.iter().filter_map(Slot::get).filter(|card| card.pid == task::pid())
}

pub fn at_mark() {
    exports::check();
    for card in all() {
        pools::refresh(card);
        card.changed();
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    Now,
    /// Without a call into the driver, which may not be safe any more.
    NvmlOnly,
}

/// NVML's figures before a context is made.
#[derive(Clone, Copy)]
pub struct Before {
    own: Option<Option<u64>>,
    whole: Option<u64>,
}

impl Card {
    pub fn before_context(&self) -> Before {
        Before { own: self.gpu.and_then(|gpu| gpu.used_by(self.pid)), whole: self.gpu.and_then(Gpu::used) }
    }

    /// The driver's own figure can't be had before the first context, so NVML goes first.
    pub fn cost_of_context(&self, before: Before) -> Option<u64> {
        let after = self.before_context();
        if before.own == Some(None) && after.own.flatten().is_some() {
            self.nvml_knows_us.store(true, Release);
        }
        let own = after
            .own
            .flatten()
            .zip(before.own.map(Option::unwrap_or_default))
            .filter(|_| self.nvml_knows_us.load(Acquire));
        let whole_card = || {
            let (free, total) = contexts::free_and_total(self)?;
            Some((total - free, self.explain()?.explained()))
        };
        own.or(after.whole.zip(before.whole))
            .or_else(whole_card)
            .map(|(after, before)| after.saturating_sub(before))
    }

    fn own(&self) -> Option<u64> {
        self.gpu
            .filter(|_| self.nvml_knows_us.load(Acquire))?
            .used_by(self.pid)
            .map(Option::unwrap_or_default)
    }

    /// `None` if another thread is using the registry.
    fn explain(&self) -> Option<Shares> {
        let sum = |share| {
            contexts::alive()
                .filter(|context| context.card.ordinal == self.ordinal)
                .map(|context| context.account.get(share))
                .sum::<i64>()
        };
        let (traced, measured) = hooks::enter()?.peek_at_registry(|registry| self.traced(registry))?;
        // The driver fills the free space of a page with whatever comes next, so a share can be
        // charged for the page and another credited.
        let (code, handles, rounding) =
            (sum(Share::Code), sum(Share::Handles), sum(Share::Memory) - measured as i64);
        let owed = code.min(0) + handles.min(0) + rounding.min(0);
        let [contexts, code, handles, rounding] =
            [sum(Share::Context) + owed, code, handles, rounding].map(|bytes| bytes.max(0) as u64);
        let traced = traced + self.graph_reserve.load(Relaxed);
        Some(Shares { traced, contexts, code, handles, rounding })
    }

    /// The bytes on this card, and those of them that are in a context's account.
    fn traced(&self, registry: &Registry) -> (u64, u64) {
        let objects = [Space::Memory, Space::Handle, Space::Physical, Space::Reserve]
            .into_iter()
            .flat_map(|space| registry.objects(space));
        objects.filter(|object| object.card == Some(self.ordinal as u8)).fold(
            (0, 0),
            |(all, measured), object| {
                (all + object.bytes, measured + if object.context == 0 { 0 } else { object.bytes })
            },
        )
    }

    pub fn refresh_graph_reserve(&self) -> u64 {
        let ask = || {
            let question = graphs::any_allocates().then(Question::begin)??;
            let has_context = contexts::alive().any(|context| context.card.ordinal == self.ordinal);
            if has_context { driver::reserved_for_graphs(&question, self.ordinal) } else { Some(0) }
        };
        ask().inspect(|&bytes| self.graph_reserve.store(bytes, Relaxed));
        self.graph_reserve.load(Relaxed)
    }

    /// How much more NVML shows for this process than is explained.
    pub fn unexplained(&self) -> Option<i64> {
        Some(self.own()? as i64 - self.explain()?.explained() as i64)
    }

    /// The total, the free bytes and this process's, for a request that was refused.
    pub fn shortage(&self) -> [u64; 3] {
        let asked = contexts::free_and_total(self);
        let free = asked.map(|(free, _)| free).or_else(|| Some(self.total.saturating_sub(self.gpu?.used()?)));
        [Some(self.total), free, self.own().or_else(|| Some(self.explain()?.explained()))]
            .map(|bytes| bytes.unwrap_or(UNKNOWN))
    }

    /// Keeps the table recent, for a process that is killed or is looked at as it runs.
    pub fn changed(&self) {
        if task::now().saturating_sub(self.last_read.load(Relaxed)) >= READING_INTERVAL {
            self.read(Urgency::Now);
        }
    }

    pub fn read(&self, urgency: Urgency) -> Option<()> {
        let (trace, mut record) =
            (image::own().filter(|image| image.pid == self.pid)?.trace, self.record.try_lock()?);
        self.last_read.store(task::now(), Relaxed);
        if urgency == Urgency::Now {
            pools::refresh(self);
            self.refresh_graph_reserve();
        }
        let Shares { traced, contexts, code, handles, rounding } = self.explain()?;
        let (source, used) = match self.own() {
            Some(own) => (Source::Nvml, own),
            None if urgency == Urgency::NvmlOnly => return None,
            None => contexts::free_and_total(self)
                .map_or((Source::Unknown, UNKNOWN), |(free, total)| (Source::Driver, total - free)),
        };
        let live = record.or_else(|| {
            let model =
                trace.name(driver::model(self.ordinal, &mut [0; 96]).unwrap_or_default().to_bytes())?;
            trace.append_live(Tag::Device, [self.ordinal, 0, model].as_bytes())
        })?;
        *record = Some(live);
        let (ordinal, model, time) =
            (self.ordinal, crate::trace::field!(live, model).load(Relaxed), trace.now());
        live.store(&Device {
            ordinal,
            source: source as u32,
            model,
            time,
            total: self.total,
            used,
            traced,
            contexts,
            code,
            handles,
            rounding,
        });
        Some(())
    }
}

struct Shares {
    traced: u64,
    contexts: u64,
    code: u64,
    handles: u64,
    rounding: u64,
}

impl Shares {
    fn explained(&self) -> u64 {
        self.traced + self.contexts + self.code + self.handles + self.rounding
    }
}
