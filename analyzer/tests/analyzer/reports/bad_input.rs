//! Files that are no whole traces.

use std::mem::offset_of;

use gpuleak_analyzer::analysis::{Settings, analyze};
use gpuleak_analyzer::facts::thresholds::Thresholds;
use gpuleak_analyzer::gate::Decision;
use gpuleak_analyzer::knowledge::Knowledge;
use gpuleak_analyzer::render::{Format, Style};
use gpuleak_analyzer::symbolize::{Options, Symbolizer};
use gpuleak_format::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use zerocopy::FromZeros;

use super::workspace::*;

/// It has a record of most kinds.
fn sample(workspace: &Workspace) -> Vec<u8> {
    let mut trace = workspace.trace();
    let root = trace.malloc("libcublas.so!cublasCreate_v2 < main");
    let (base, frame) = (trace.stack("tsl::BFCAllocator::Extend < a < main"), trace.frame("cudaMalloc"));
    let stack = trace.stack_of(&[frame], base, 3, 0);
    let chunk = trace.site_at(stack, "cuMemAlloc_v2", Memory::Device, 0);
    trace.found(root, Reach::Lost, 100, 4);
    trace.held_by(chunk, root, 1 << 20, 4);
    (1..5).for_each(|time| trace.sample(chunk, time, time << 20, time));
    trace.failure(FailureKind::OutOfMemory, chunk, root, 1, 1 << 40);
    let mut shortage = Shortage { site: chunk.into(), total: 1 << 41, ..Shortage::new_zeroed() };
    shortage.holders[0].site = chunk.into();
    trace.record(Tag::Shortage, &shortage, &[]);
    trace.record(Tag::Cost, &Cost { site: chunk.into(), calls: 1, bytes: 9 }, &[]);
    trace.record(Tag::Device, &Device { source: 1, ..Device::new_zeroed() }, &[]);
    trace.record(Tag::Series, &Series { site: root, length: 2, ..Series::new_zeroed() }, &[]);
    trace.tally(root, 100, 4);
    trace.bytes()
}

/// The offset of each record's envelope, with that envelope.
fn envelopes(bytes: &[u8]) -> Vec<(usize, Envelope)> {
    let at = |offset: usize| {
        Some((offset, Envelope::from_word(u64::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))))
    };
    std::iter::successors(at(HEADER_BYTES), |(offset, envelope)| {
        at(offset + 8 + 8 * usize::from(envelope.words))
    })
    .collect()
}

#[test]
fn each_kind_of_bad_file_is_named() {
    let workspace = Workspace::new();
    let whole = sample(&workspace);
    let changed = |offset: usize, new: &[u8]| [&whole[..offset], new, &whole[offset + new.len()..]].concat();
    let (site, envelope) =
        envelopes(&whole).into_iter().find(|(_, each)| each.tag == Tag::Site as u16).unwrap();
    for (bytes, cause) in [
        (vec![], "the file is empty"),
        (vec![0; 4096], "killed, or the disk was full, before the trace began"),
        (b"#!/bin/sh\n".to_vec(), "not a gpuleak trace"),
        (changed(offset_of!(Header, version), &[9]), "format version 9 by a newer gpuleak"),
        (changed(offset_of!(Header, processor), &[9]), "unknown processor"),
        (whole[..100].to_vec(), "truncated"),
        (whole[..whole.len() - 8].to_vec(), "truncated"),
        (changed(site + 9, &[0x55]), "damaged: the record at byte"),
        (changed(site, &[0x55]), "damaged: the record at byte"),
        (changed(site, &vec![0; 8 + 8 * usize::from(envelope.words)]), "damaged: the record of site"),
    ] {
        std::fs::write(workspace.path("bad"), bytes).unwrap();
        for command in ["report", "check"] {
            let output = workspace.gpuleak(&[command, "bad"]);
            assert_has(&output.stderr, cause);
            assert_eq!((output.status, output.stdout.as_str()), (2, ""), "{cause}");
        }
    }
    for (path, cause) in
        [("absent", "no such file"), ("out", "holds no trace"), ("/dev/zero", "no regular file")]
    {
        let output = workspace.gpuleak(&["report", path]);
        assert_has(&output.stderr, cause);
        assert_eq!(output.status, 2);
    }
}

#[test]
fn the_whole_traces_of_a_folder_are_still_reported() {
    let workspace = Workspace::new();
    std::fs::write(workspace.path("out/whole.gpuleak"), sample(&workspace)).unwrap();
    std::fs::write(workspace.path("out/notes.txt"), "no trace").unwrap();
    assert_eq!(workspace.gpuleak(&["report", "out", "out/whole.gpuleak"]).stdout, workspace.text());
    assert_eq!(workspace.gpuleak(&["report", "out"]).status, 0);
    std::fs::write(workspace.path("out/cut.gpuleak"), &sample(&workspace)[..600]).unwrap();
    let output = workspace.gpuleak(&["report", "out"]);
    assert_has(&output.stdout, "Leak of");
    assert_has(&output.stderr, "cut.gpuleak: truncated");
    assert_eq!(output.status, 2);
}

#[test]
fn a_terabyte_of_holes_is_not_read() {
    let workspace = Workspace::new();
    let mut bytes = workspace.trace().bytes();
    bytes[offset_of!(Header, end)..][..8].copy_from_slice(&(1u64 << 40).to_le_bytes());
    let path = workspace.path("out/sparse.gpuleak");
    std::fs::write(&path, bytes).unwrap();
    std::fs::File::options().write(true).open(path).unwrap().set_len(1 << 40).unwrap();
    assert_eq!(workspace.json()["result"], "clean");
}

/// The checksums are put right after the damage, so that it reaches every stage.
#[test]
fn any_figures_give_a_report_or_an_error() {
    let workspace = Workspace::new();
    let whole = sample(&workspace);
    let (records, path) = (envelopes(&whole), workspace.path("fuzzed"));
    let symbolizer = Symbolizer::new(Options::default());
    let settings = Settings {
        symbols: Default::default(),
        knowledge: Knowledge::builtin(),
        thresholds: Thresholds::default(),
        suppressions: Default::default(),
        every_group: true,
    };
    let value = prop_oneof![0..40u32, Just(u32::MAX), any::<u32>()];
    let edit = (0..=records.len(), 0..14usize, value, any::<bool>());
    let config =
        Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let reported = std::cell::Cell::new(0);
    let outcome = TestRunner::new(config).run(&prop::collection::vec(edit, 1..5), |edits| {
        let mut bytes = whole.clone();
        for (record, field, value, wide) in edits {
            let (start, words) =
                records.get(record).map_or((8, 15), |(offset, each)| (offset + 8, each.words.into()));
            let payload = &mut bytes[start..start + 8 * words];
            for target in payload
                .as_chunks_mut::<4>()
                .0
                .iter_mut()
                .skip(field % (2 * words))
                .take(1 + usize::from(wide))
            {
                *target = value.to_le_bytes();
            }
            if let Some((offset, envelope)) = records.get(record) {
                let word = Envelope::of(Tag::from_code(envelope.tag).unwrap(), payload).to_word();
                bytes[*offset..start].copy_from_slice(&word.to_le_bytes());
            }
        }
        std::fs::write(&path, bytes).unwrap();
        let report = analyze(vec![path.clone()], Vec::new(), &symbolizer, &settings);
        prop_assert_eq!(report.processes.len() + report.unreadable.len(), 1);
        reported.set(reported.get() + report.processes.len());
        for &format in <Format as clap::ValueEnum>::value_variants() {
            let mut out = Vec::new();
            Style::new(format, true).write(&report, &Decision::of(&report), &mut out).unwrap();
            if matches!(format, Format::Json | Format::Sarif) {
                prop_assert!(serde_json::from_slice::<serde_json::Value>(&out).is_ok());
            }
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(reported.get() > 50, "too few traces got past the reader");
}
