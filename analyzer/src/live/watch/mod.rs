//! Watches running processes. It only reads their traces, so they can't tell.

mod movement;
mod process;
mod snapshot;
mod targets;

use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use foldhash::{HashMap, HashSet};
use gpuleak_format::{Header, State};

pub use movement::Rate;
use process::Watched;
pub use snapshot::{Line, ProcessState, Reserve, Snapshot};
pub use targets::Targets;

use crate::knowledge::Knowledge;
use crate::read::jobs::Membership;
use crate::read::{Liveness, Unreadable, read_header};
use crate::report::Location;
use crate::symbolize::Symbolizer;
use crate::symbolize::stacks::Stacks;

/// Linux writes a changed page back, for other machines to see, within about 30 s.
const SILENCE: Duration = Duration::from_secs(60);

/// What it takes to name a site.
pub struct Namer {
    pub knowledge: Knowledge,
    pub symbolizer: Symbolizer,
    pub describe: fn(&Stacks, Location) -> String,
}

pub struct Watch {
    targets: Targets,
    namer: Namer,
    /// In the order in which they were found.
    images: Vec<Image>,
    seen: HashSet<PathBuf>,
    /// As of the latest look.
    pub unreadable: Vec<Unreadable>,
}

struct Image {
    path: PathBuf,
    header: Header,
    /// When its header was last seen to change.
    changed: Option<Instant>,
    state: ProcessState,
    watched: Option<Box<Watched>>,
}

impl Watch {
    pub fn new(targets: Targets, namer: Namer) -> Watch {
        Watch { targets, namer, images: Vec::new(), seen: HashSet::default(), unreadable: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.images.is_empty()
    }

    /// Finds new processes, and how each stands. Says whether any goes on.
    pub fn look(&mut self) -> bool {
        // In this order, the child of a process that has ended is found before the watch ends.
        let open = |image: &&mut Image| image.state.goes_on() || image.state == ProcessState::Silent;
        self.images.iter_mut().filter(open).for_each(Image::update);
        self.find_new();
        // Not every `exec` is announced.
        let process = |header: &Header| {
            (header.host, header.boot, header.pid_namespace, header.pid, header.start_ticks)
        };
        let latest: HashMap<_, _> =
            self.images.iter().map(|each| (process(&each.header), each.header.started)).collect();
        for image in
            self.images.iter_mut().filter(|each| latest[&process(&each.header)] != each.header.started)
        {
            image.state = ProcessState::Replaced;
        }
        self.images.iter().any(|image| image.state.goes_on())
    }

    fn find_new(&mut self) {
        let (files, mut unreadable) = self.targets.files();
        let mut new = Vec::new();
        for path in files {
            match (!self.seen.contains(&path)).then(|| read_header(&path)) {
                Some(Ok(header)) => new.push((header, path)),
                Some(Err(cause)) => unreadable.push(Unreadable { path, cause }),
                None => {}
            }
        }
        new.sort_by_key(|(header, _)| header.started);
        for (header, path) in new {
            // Two of the paths may lead to one file.
            let real = path.canonicalize().ok().filter(|real| *real != path);
            let is_new = self.seen.insert(path.clone()) & real.is_none_or(|real| self.seen.insert(real));
            // This process is traced too, where `LD_PRELOAD` is exported.
            let is_own = header.pid == std::process::id() && Liveness::of(&header) == Liveness::Alive;
            if is_new && !is_own && self.targets.admit(&header) {
                let mut image =
                    Image { path, header, changed: None, state: ProcessState::Running, watched: None };
                image.update();
                self.images.push(image);
            }
        }
        self.unreadable = unreadable;
    }

    /// The processes that go on, and once more each that has just ended. With `ended`, all of the latest run.
    pub fn refresh(&mut self, ended: bool) -> Vec<Snapshot> {
        let jobs = Membership::of(self.images.iter().map(|image| &image.header));
        let latest = self.images.last().map(|image| jobs.run(&image.header)).filter(|_| ended);
        let mut snapshots = Vec::new();
        for image in &mut self.images {
            let wanted =
                image.state.goes_on() || image.watched.is_some() || latest == Some(jobs.run(&image.header));
            if wanted && image.state != ProcessState::Replaced {
                let watched = image.watched.get_or_insert_with(|| Watched::new(image.path.clone()).into());
                watched.snapshot.state = image.state;
                watched.snapshot.rank = jobs.job(&image.header).map(|_| image.header.rank.number);
                watched.refresh(&image.header, &self.namer);
                snapshots.push(watched.snapshot.clone());
            }
            image.watched.take_if(|_| !image.state.goes_on());
        }
        snapshots
    }
}

impl Image {
    fn update(&mut self) {
        // In this order, a process that exits meanwhile is not taken for killed.
        let liveness = Liveness::of(&self.header);
        if let Some(header) = read_header(&self.path).ok().filter(|header| *header != self.header) {
            (self.header, self.changed) = (header, Some(Instant::now()));
        }
        let last_word = Duration::from_nanos(self.header.started.saturating_add(self.header.checkpoint_time));
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let still = self.changed.map_or(now.abs_diff(last_word), |changed| changed.elapsed());
        self.state = match (State::from_code(self.header.state), liveness) {
            (Some(State::Exit), _) => ProcessState::Exited,
            (_, Liveness::Alive) => ProcessState::Running,
            (Some(State::Exec), Liveness::Dead) => ProcessState::Replaced,
            (Some(State::Signal), _) | (_, Liveness::Dead) => ProcessState::Killed,
            (_, Liveness::Elsewhere) if still < SILENCE => ProcessState::Elsewhere,
            (_, Liveness::Elsewhere) => ProcessState::Silent,
        };
    }
}
