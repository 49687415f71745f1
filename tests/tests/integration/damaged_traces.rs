//! Seeded changes to traces that the shim wrote. The checksums are put right, so that the damage
//! gets past the reader.

use std::collections::BTreeMap;
use std::fs;
use std::mem::offset_of;

use fastrand::Rng;
use gpuleak_format::{Envelope, HEADER_BYTES, Header, Tag};
use gpuleak_tests::{Program, Traced, finish, gpuleak, shim};

const COPIES: usize = 300;

/// It marks, grows, loses, has a pool, and runs out of device memory.
const EVERYTHING: &str = r#"
#include "case.h"
#include <cuda_runtime.h>
void *held[40], *device[40];
int main() {
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  char *chunk = (char *)malloc(4096);
  IF_TRACED("gpuleak_pool_reserve", void (*)(const char *, void *, size_t), "arena", chunk, 4096);
  for (int i = 0; i < 40; i++) {
    IF_TRACED("gpuleak_pool_alloc", void (*)(const char *, void *, size_t), "arena", chunk + 64 * i, 64);
    held[i] = malloc(1 << 16);
    USE(malloc(8));
    cudaMalloc(&device[i], 1 << 20);
    mark("step");
  }
  void *huge;
  cudaMalloc(&huge, 1ul << 40);
}"#;

/// The offsets of the envelopes, by tag.
fn records(bytes: &[u8]) -> BTreeMap<u16, Vec<usize>> {
    let (mut records, mut offset) = (BTreeMap::<_, Vec<_>>::new(), HEADER_BYTES);
    while offset < bytes.len() {
        let envelope = envelope_at(bytes, offset);
        if envelope.words != 0 {
            records.entry(envelope.tag).or_default().push(offset);
        }
        offset += 8 + 8 * usize::from(envelope.words);
    }
    records
}

fn envelope_at(bytes: &[u8], offset: usize) -> Envelope {
    Envelope::from_word(u64::from_le_bytes(*bytes[offset..].first_chunk().unwrap()))
}

fn damage(bytes: &mut [u8], offset: usize, seeded: &mut Rng) {
    let envelope = envelope_at(bytes, offset);
    let payload = &mut bytes[offset + 8..][..8 * usize::from(envelope.words)];
    let fields = payload.as_chunks_mut::<4>().0;
    // The counts and ids are at the start of a record.
    let reach = [fields.len().min(12), fields.len()][seeded.usize(..2)];
    let value = [0, seeded.usize(..40), 1 << 31, usize::MAX, seeded.usize(..usize::MAX)][seeded.usize(..5)];
    for field in fields.iter_mut().skip(seeded.usize(..reach)).take(1 + seeded.usize(..2)) {
        *field = (value as u32).to_le_bytes();
    }
    let word = Envelope::of(Tag::from_code(envelope.tag).unwrap(), payload).to_word();
    bytes[offset..][..8].copy_from_slice(&word.to_le_bytes());
}

#[test]
fn real_traces_give_a_report_or_an_error() {
    let program = Program::from_text("everything.cu", EVERYTHING);
    let script = "def grow(kept):\n  kept.append(bytes(100000))\nkept = []\nfor _ in range(50): grow(kept)";
    let mut python = std::process::Command::new("python3");
    let runs = [program.trace(&[]), Traced::record(python.args(["-ISc", script]).env("LD_PRELOAD", shim()))];
    let (mut seeded, mut tags) = (Rng::with_seed(2), Vec::new());
    for run in &runs {
        // The interpreter may be behind a wrapper script.
        let traces = run.files().into_iter().map(|file| fs::read(file).unwrap());
        let whole = traces.max_by_key(|bytes| records(bytes).contains_key(&(Tag::Code as u16))).unwrap();
        let records: Vec<_> = records(&whole).into_iter().collect();
        tags.extend(records.iter().map(|(tag, _)| *tag));
        let folder = tempfile::tempdir().unwrap();
        for copy in 0..COPIES {
            let mut bytes = whole.clone();
            // With one pid, all but the last would count as replaced by `exec`.
            bytes[offset_of!(Header, pid)..][..4].copy_from_slice(&(copy as u32).to_le_bytes());
            let (_, offsets) = &records[copy % records.len()];
            for _ in 0..=seeded.usize(..3) {
                damage(&mut bytes, offsets[seeded.usize(..offsets.len())], &mut seeded);
            }
            fs::write(folder.path().join(format!("{copy}.gpuleak")), bytes).unwrap();
        }
        for format in ["text", "json"] {
            let ended =
                finish(gpuleak().args(["report", "-o", "/dev/null", "--format", format]).arg(folder.path()));
            assert!(matches!(ended.status.code(), Some(0 | 2)), "{ended:?}");
            assert!(ended.stderr.lines().count() < COPIES * 3 / 4, "too few got past the reader: {ended:?}");
        }
    }
    for tag in [
        Tag::Code,
        Tag::Marks,
        Tag::Log,
        Tag::PackedFindings,
        Tag::Scan,
        Tag::Device,
        Tag::Shortage,
        Tag::Failure,
        Tag::Series,
        Tag::PackedSamples,
        Tag::Cost,
    ] {
        assert!(tags.contains(&(tag as u16)), "no trace has a record of {tag:?}");
    }
}
