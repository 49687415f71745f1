//! Reads the program's memory, whatever state that is in.

use crate::arch::{Interrupted, LARGEST_PAGE, TagsIgnored, page_size, try_copy};
use crate::store::scratch::Scratch;
use crate::sys::file::File;
use crate::sys::signal::{Action, Displaced, Info};
use core::ops::Range;
use zerocopy::IntoBytes;

const FAULTS: [i32; 2] = [libc::SIGSEGV, libc::SIGBUS];
const MOST_WORDS: usize = LARGEST_PAGE / 8;
/// As many entries of the page map are read at once.
const ENTRIES: usize = 512;
/// From this length on it pays to ask the kernel which pages were ever written.
const LONG: usize = 64 << 10;
/// From this length on it pays to have the kernel find the next such page.
const VAST: usize = 16 << 20;

const PRESENT: usize = 1 << 63;
const SWAPPED: usize = 1 << 62;
const FILE_OR_SHARED: usize = 1 << 61;
const NOT_SHARED: usize = 1 << 56;

/// The program's handlers for faults, while the reader's are in their place.
static mut DISPLACED: [Action; 2] = [Action::DEFAULT; 2];

/// Which pages of a range are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pages {
    /// Any that may have been written.
    Used,
    /// Only those that are in host memory now. Touching others could fetch them from a GPU.
    Resident,
    /// Only this process's own copies. A page that still is the file's holds no pointer.
    Private,
}

pub struct Reader {
    pagemap: Option<File>,
    /// A page of words, and then entries of the page map.
    buffer: Scratch<usize>,
    _handlers: [Displaced; 2],
    _tags: TagsIgnored,
}

impl Reader {
    pub fn new() -> Option<Reader> {
        let buffer = Scratch::filled(MOST_WORDS + ENTRIES, 0)?;
        let before = [Action::ask(FAULTS[0])?, Action::ask(FAULTS[1])?];
        // SAFETY: there is one scan at a time, and the handler isn't installed yet.
        unsafe { DISPLACED = before };
        let ours = Action::new(on_fault).on_current_stack();
        let _handlers = [ours.displace(FAULTS[0], before[0])?, ours.displace(FAULTS[1], before[1])?];
        Some(Reader {
            pagemap: File::open(c"/proc/thread-self/pagemap", libc::O_RDONLY).ok(),
            buffer,
            _handlers,
            _tags: crate::sys::keeping_errno(TagsIgnored::begin),
        })
    }

    pub fn mapping(&self) -> Range<usize> {
        self.buffer.mapping()
    }

    pub fn knows_pages(&self) -> bool {
        self.pagemap.is_some()
    }

    pub fn words<const N: usize>(&self, address: usize) -> Option<[usize; N]> {
        let mut words = [0; N];
        self.copy(address, &mut words).then_some(words)
    }

    /// Whether all of them could be read.
    #[inline(always)]
    pub fn copy(&self, address: usize, words: &mut [usize]) -> bool {
        // SAFETY: the handler is in place for as long as the reader lives.
        unsafe { try_copy(address, words) }
    }

    /// The first pages in `range` that are guards without being a mapping of their own, as below a
    /// thread's stack from glibc 2.43 on.
    pub fn first_guard(&self, mut range: Range<usize>) -> Option<Range<usize>> {
        let faults = |page: &usize| self.words::<1>(*page).is_none();
        loop {
            let run = self.pagemap.as_ref()?.first_possible_guard(range.clone())?;
            if let Some(start) = run.clone().step_by(page_size()).find(faults) {
                return Some(
                    start
                        ..start
                            + page_size()
                                * (start..run.end).step_by(page_size()).take_while(faults).count().max(1),
                );
            }
            range.start = run.end;
        }
    }

    pub fn resident_bytes(&mut self, range: Range<usize>) -> usize {
        let mut bytes = 0;
        self.each_used_page(range, |page, entry| bytes += if entry & PRESENT != 0 { page.len() } else { 0 });
        bytes
    }

    /// Visits the pages that no other process has. One that was swapped out may be such.
    pub fn each_own_page(&mut self, range: Range<usize>, mut visit: impl FnMut(Range<usize>)) {
        self.each_used_page(range, |page, entry| {
            if entry & (NOT_SHARED | SWAPPED) != 0 {
                visit(page);
            }
        });
    }

    /// Visits the part of `range` in each page that is present or swapped, with its entry in the page map.
    #[inline(always)]
    fn each_used_page(&mut self, range: Range<usize>, mut visit: impl FnMut(Range<usize>, usize)) {
        let (Some(file), pages) = (&self.pagemap, range.start / page_size()..range.end.div_ceil(page_size()))
        else {
            return;
        };
        let mut first = pages.start;
        while first < pages.end {
            let (entries, mut any) =
                (self.buffer.get_mut(..(pages.end - first).min(ENTRIES)).unwrap_or_default(), false);
            if file.read_at(entries.as_mut_bytes(), first * 8).is_ok() {
                for (page, &entry) in
                    (first..).zip(entries.iter()).filter(|&(_, entry)| entry & (PRESENT | SWAPPED) != 0)
                {
                    any = true;
                    visit(
                        range.start.max(page * page_size())..range.end.min((page + 1) * page_size()),
                        entry,
                    );
                }
            }
            first += ENTRIES;
            let rest = first * page_size()..pages.end * page_size();
            if !any && rest.len() > VAST {
                first = file.first_used_page(rest).map_or(first, |used| first.max(used / page_size()));
            }
        }
    }

    /// Visits the aligned words in `range`, up to a page of them at a time, with the first one's
    /// address. Pages that can't be read are skipped.
    #[inline(always)]
    pub fn each_page(&mut self, range: Range<usize>, pages: Pages, mut visit: impl FnMut(usize, &[usize])) {
        let Some((words, entries)) = self.buffer.split_at_mut_checked(MOST_WORDS) else { return };
        let (mut at, end) = (range.start.next_multiple_of(8), range.end / 8 * 8);
        let ask = pages != Pages::Used || range.len() >= LONG;
        let mut known = 0..0;
        while at < end {
            // Reserves of terabytes are common, and the page map has an entry for each of their pages.
            if at / page_size() == known.end
                && end - at > VAST
                && entries.iter().all(|entry| entry & (PRESENT | SWAPPED) == 0)
            {
                let used = self
                    .pagemap
                    .as_ref()
                    .and_then(|file| file.first_used_page(at..end / page_size() * page_size()));
                at = used.map_or(at, |used| used.clamp(at, end - 8));
            }
            let (page, stop) = (at / page_size(), (at + 1).next_multiple_of(page_size()).min(end));
            if ask && !known.contains(&page) {
                let wanted =
                    entries.get_mut(..(end.div_ceil(page_size()) - page).min(ENTRIES)).unwrap_or_default();
                let read =
                    self.pagemap.as_ref().and_then(|file| file.read_at(wanted.as_mut_bytes(), page * 8).ok());
                if read != Some(8 * wanted.len()) {
                    wanted.fill(SWAPPED);
                }
                known = page..page + wanted.len();
            }
            let wanted = !ask
                || entries.get(page - known.start).is_some_and(|&entry| match pages {
                    Pages::Used => entry & (PRESENT | SWAPPED) != 0,
                    Pages::Resident => entry & PRESENT != 0,
                    Pages::Private => entry & (PRESENT | SWAPPED) != 0 && entry & FILE_OR_SHARED == 0,
                });
            let words = words.get_mut(..(stop - at) / 8).unwrap_or_default();
            // SAFETY: the handler is in place for as long as the reader lives.
            if wanted && unsafe { try_copy(at, words) } {
                visit(at, words);
            }
            at = stop;
        }
    }
}

fn restore() {
    // SAFETY: it was written before the handler was installed, and not since.
    let displaced = unsafe { DISPLACED };
    FAULTS.into_iter().zip(displaced).for_each(|(fault, action)| action.install(fault));
}

extern "C" fn on_fault(number: i32, info: &Info, interrupted: &mut Interrupted) {
    if interrupted.abandon_copy() {
        return;
    }
    // The fault is that of a thread that couldn't be stopped.
    // SAFETY: it was written before this handler was installed, and not since.
    let displaced = unsafe { DISPLACED };
    match displaced.get(usize::from(number == libc::SIGBUS)).map(|action| action.handler) {
        // SAFETY: it is the program's handler for this signal, which takes at most these arguments.
        Some(handler @ 2..) => unsafe {
            core::mem::transmute::<usize, crate::sys::signal::Handler>(handler)(number, info, interrupted)
        },
        // The instruction runs again, and meets the program's disposition.
        _ => restore(),
    }
}
