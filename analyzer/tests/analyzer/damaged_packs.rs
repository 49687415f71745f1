//! A damaged pack gives a report or an error, in little memory. The pack is taken apart as
//! docs/stored-formats.md describes it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{Read, Write};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use gpuleak_analyzer::analysis::{Settings, analyze};
use gpuleak_analyzer::facts::thresholds::Thresholds;
use gpuleak_analyzer::gate::Decision;
use gpuleak_analyzer::knowledge::Knowledge;
use gpuleak_analyzer::render::{Format, Style};
use proptest::prelude::*;
use proptest::sample::Index as Position;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde::{Deserialize, Serialize};

const FIXTURE: &[u8] = include_bytes!("../../../tests/fixtures/version-1.pack");
/// How that of the pack's glibc begins.
const LIBC_BUILD_ID: &[u8] = &[0x93, 0xac, 0x61, 0xec];
const PREAMBLE_BYTES: usize = 40;

struct Watching;

#[global_allocator]
static ALLOCATOR: Watching = Watching;
static LARGEST: AtomicUsize = AtomicUsize::new(0);

// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Watching {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST.fetch_max(layout.size(), Relaxed);
        // SAFETY: the caller's promise is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `System`.
        unsafe { System.dealloc(block, layout) }
    }
}

/// The stored length, the inflated length and the CRC.
type Label = (u64, u64, u32);

#[derive(Serialize, Deserialize)]
struct Index {
    traces: Vec<Listing>,
    symbols: Label,
    unreadable: u8,
}

/// The path, the header, the process's state and when it was seen, and the records.
type Listing = ((u8, Vec<u8>), Vec<u8>, u8, u64, Label);

fn inflate(stored: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    DeflateDecoder::new(stored).read_to_end(&mut plain).unwrap();
    plain
}

fn deflate(plain: &[u8]) -> (Vec<u8>, Label) {
    let mut deflater = DeflateEncoder::new(Vec::new(), Compression::none());
    deflater.write_all(plain).unwrap();
    let stored = deflater.finish().unwrap();
    let label = (stored.len() as u64, plain.len() as u64, crc32fast::hash(&stored));
    (stored, label)
}

/// Lets `edit` change the records (0), the symbols (1) and the index (2), and puts the checksums right.
fn rebuilt(mut edit: impl FnMut(usize, &mut Vec<u8>)) -> Vec<u8> {
    let index_offset = u64::from_le_bytes(FIXTURE[16..24].try_into().unwrap()) as usize;
    let mut index: Index = postcard::from_bytes(&inflate(&FIXTURE[index_offset..])).unwrap();
    let (mut rest, mut body) = (&FIXTURE[PREAMBLE_BYTES..], Vec::new());
    for (part, label) in [&mut index.traces[0].4, &mut index.symbols].into_iter().enumerate() {
        let mut plain = inflate(rest.split_off(..label.0 as usize).unwrap());
        // Where symbols are lost, this machine's glibc must not stand in: its DWARF is slow to read.
        let build_id = plain.windows(4).position(|bytes| bytes == LIBC_BUILD_ID).unwrap();
        plain[build_id] = 0;
        edit(part, &mut plain);
        let stored;
        (stored, *label) = deflate(&plain);
        body.extend(stored);
    }
    let mut plain = postcard::to_stdvec(&index).unwrap();
    edit(2, &mut plain);
    let (stored, (length, inflated, crc)) = deflate(&plain);
    let figures = [(PREAMBLE_BYTES + body.len()) as u64, length, inflated].map(u64::to_le_bytes).concat();
    [&FIXTURE[..12], &crc.to_le_bytes(), &figures, &body, &stored].concat()
}

#[test]
fn any_damage_gives_a_report_or_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("damaged.pack");
    let settings = Settings {
        symbols: Default::default(),
        knowledge: Knowledge::builtin(),
        thresholds: Thresholds::default(),
        suppressions: Default::default(),
        every_group: true,
    };
    let is_readable = |bytes: &[u8]| {
        std::fs::write(&path, bytes).unwrap();
        let symbolizer = settings.symbolizer();
        let mut report = analyze(vec![path.clone()], Vec::new(), &symbolizer, &settings);
        assert!(report.processes.len() + report.unreadable.len() > 0);
        let decision = Decision::of(&report);
        for format in [Format::Text, Format::Json] {
            let style = Style::new(format, true);
            style.prepare(&mut report, &decision, &symbolizer);
            style.write(&report, &decision, &mut std::io::sink()).unwrap();
        }
        report.unreadable.is_empty()
    };
    let whole = rebuilt(|_, _| {});
    assert!(is_readable(&whole));

    for length in (0..PREAMBLE_BYTES).chain((PREAMBLE_BYTES..whole.len()).step_by(97)) {
        assert!(!is_readable(&whole[..length]), "cut at {length}");
        let mut flipped = whole.clone();
        flipped[length] ^= 0x40;
        assert!(!is_readable(&flipped), "flipped at {length}");
    }

    let huge = Just([&[0xff; 8][..], &[0x7f]].concat());
    let bytes =
        prop_oneof![6 => any::<u8>().prop_map(|byte| vec![byte & 0x7f]), 1 => Just(vec![0xff; 4]), 1 => huge];
    let edits = prop::collection::vec((0..3usize, any::<Position>(), bytes), 1..4);
    let cases = std::env::var("GPULEAK_MUTATIONS").map_or(400, |cases| cases.parse().unwrap());
    let config =
        Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let readable = std::cell::Cell::new(0);
    let outcome = TestRunner::new(config).run(&edits, |edits| {
        let damaged = rebuilt(|part, plain| {
            for (_, position, bytes) in edits.iter().filter(|(chosen, ..)| *chosen == part) {
                let start = position.index(plain.len());
                plain[start..].iter_mut().zip(bytes).for_each(|(old, new)| *old = *new);
            }
        });
        readable.set(readable.get() + u32::from(is_readable(&damaged)));
        Ok(())
    });
    outcome.unwrap();
    assert!((cases / 8..cases).contains(&readable.get()), "{readable:?} were readable");
    assert!(LARGEST.load(Relaxed) <= 16 << 20, "an allocation had {LARGEST:?} bytes");
}
