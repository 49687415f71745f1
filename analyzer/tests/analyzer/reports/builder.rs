//! Writes traces as the shim would, and ELF files that have the functions in their stacks.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use gpuleak_format::*;
use zerocopy::{FromZeros, Immutable, IntoBytes};

/// How long each built run lasts.
pub const DURATION: u64 = 1_000_000_000;
const TEXT: u64 = 0x10000;
const FUNCTION_BYTES: u64 = 16;

pub struct Builder {
    pub header: Header,
    /// Whether the trace ends with a scan at exit.
    pub scanned: bool,
    folder: PathBuf,
    records: Vec<u8>,
    last_id: u32,
    /// Each file's name and functions. Its module's id is its index plus 1.
    files: Vec<(String, Vec<String>)>,
    findings: Vec<Finding>,
}

impl Builder {
    /// A main program that exits with status 0. Its files go into `folder`.
    pub fn new(folder: &Path) -> Builder {
        let mut header = Header::new_zeroed();
        (header.magic, header.version, header.flags) = (MAGIC, VERSION, Header::MAIN);
        (header.state, header.exit_time, header.checkpoint_time) = (State::Exit as u32, DURATION, DURATION);
        (header.run, header.pid, header.start_ticks, header.started) = (0xabc, 100, 7, 1);
        let (records, files, findings) = Default::default();
        let mut builder =
            Builder { header, scanned: true, folder: folder.into(), records, last_id: 0, files, findings };
        builder.record(Tag::Command, &9u64, b"./app\0-x\0");
        builder
    }

    /// It ends as a killed process does.
    pub fn killed(mut self) -> Builder {
        (self.header.state, self.header.exit_time, self.scanned) = (State::Recording as u32, 0, false);
        self
    }

    pub fn record(&mut self, tag: Tag, fixed: &(impl IntoBytes + Immutable), tail: &[u8]) {
        let mut payload = [fixed.as_bytes(), tail].concat();
        payload.resize(payload.len().next_multiple_of(8), 0);
        self.raw(&[&Envelope::of(tag, &payload).to_word().to_le_bytes(), &payload[..]].concat());
    }

    pub fn raw(&mut self, bytes: &[u8]) {
        self.records.extend(bytes);
    }

    fn id(&mut self) -> u32 {
        self.last_id += 3;
        self.last_id
    }

    pub fn name(&mut self, text: &str) -> u32 {
        let id = self.id();
        self.record(Tag::Name, &Name { id, length: text.len() as u32 }, text.as_bytes());
        id
    }

    pub fn module(&mut self, id: u16, file: &str, bias: u64) {
        let path = self.folder.join(file).into_os_string().into_encoded_bytes();
        let module = Module { id, path_length: path.len() as u32, bias, ..Module::new_zeroed() };
        self.record(Tag::Module, &module, &path);
    }

    /// `text` is `function`, in the file `app`, or `file!function`. A function `?` has no name.
    pub fn frame(&mut self, text: &str) -> Frame {
        let (file, function) = text.split_once('!').unwrap_or(("app", text));
        let known = self.files.iter().position(|(name, _)| name == file);
        let index = known.unwrap_or(self.files.len());
        let (module, bias) = (index as u16 + 1, (index as u64 + 1) << 32);
        if known.is_none() {
            self.files.push((file.into(), Vec::new()));
            self.module(module, file, bias);
        }
        let functions = &mut self.files[index].1;
        let number = functions.iter().position(|name| name == function).unwrap_or_else(|| {
            functions.push(function.into());
            functions.len() - 1
        });
        Frame::native(module, bias + TEXT + number as u64 * FUNCTION_BYTES + 5)
    }

    pub fn stack_of(&mut self, frames: &[Frame], base: u32, shared: u32, flags: u32) -> u32 {
        let id = self.id();
        self.record(Tag::Stack, &Stack { id, base, shared, flags }, frames.as_bytes());
        id
    }

    /// The frames are innermost first, with ` < ` between them.
    pub fn stack(&mut self, frames: &str) -> u32 {
        let frames: Vec<Frame> = frames.split(" < ").map(|frame| self.frame(frame)).collect();
        self.stack_of(&frames, 0, 0, 0)
    }

    pub fn site_at(&mut self, stack: u32, api: &str, memory: Memory, flags: u32) -> u32 {
        let (id, api) = (self.id(), self.name(api));
        let (device, context) =
            if matches!(memory, Memory::Host | Memory::Mapped) { (-1, 0) } else { (1, 2) };
        let site =
            Site { id, stack, python_stack: 0, api, pool: 0, context, flags, memory: memory as u16, device };
        self.record(Tag::Site, &site, &[]);
        id
    }

    pub fn site(&mut self, api: &str, memory: Memory, frames: &str) -> u32 {
        let stack = self.stack(frames);
        self.site_at(stack, api, memory, 0)
    }

    pub fn malloc(&mut self, frames: &str) -> u32 {
        self.site("malloc", Memory::Host, frames)
    }

    pub fn found(&mut self, site: u32, reach: Reach, bytes: u64, objects: u64) -> u32 {
        self.findings.push(Finding { site, reach: reach as u16, holder_kind: 0, holder: 0, bytes, objects });
        site
    }

    /// Indirect blocks that a block of `holder` points to.
    pub fn held_by(&mut self, site: u32, holder: u32, bytes: u64, objects: u64) -> u32 {
        let (reach, holder_kind, holder) = (Reach::Indirect as u16, Holder::Block as u16, holder.into());
        self.findings.push(Finding { site, reach, holder_kind, holder, bytes, objects });
        site
    }

    /// One reachable block of 8 bytes, and what points to it.
    pub fn reached_from(&mut self, site: u32, kind: Holder, holder: u64) {
        let (reach, holder_kind) = (Reach::Reachable as u16, kind as u16);
        self.findings.push(Finding { site, reach, holder_kind, holder, bytes: 8, objects: 1 });
    }

    /// Makes one scan of the findings so far.
    pub fn scan(&mut self, kind: ScanKind) {
        let (id, findings) = (self.id().into(), std::mem::take(&mut self.findings));
        for some in findings.chunks(1000) {
            self.record(Tag::Findings, &Findings { scan: id }, some.as_bytes());
        }
        let scan = Scan { id, findings: findings.len() as u64, kind: kind as u32, ..Scan::new_zeroed() };
        self.record(Tag::Scan, &scan, &[]);
    }

    pub fn tally(&mut self, site: u32, bytes: i64, objects: i64) {
        let mut tally = Tally { first_site: site - 1, ..Tally::new_zeroed() };
        tally.shares[1] = Share { bytes, objects };
        self.record(Tag::Tally, &tally, &[]);
    }

    pub fn sample(&mut self, site: u32, time: u64, bytes: u64, objects: u64) {
        self.record(Tag::Samples, &Samples { time }, Amount { site: site.into(), bytes, objects }.as_bytes());
    }

    /// A history of one more block at each of 20 checkpoints, through the whole run.
    pub fn keeps_adding(&mut self, site: u32) {
        (1..=20).for_each(|step| self.sample(site, DURATION / 21 * step, step * 100, step));
    }

    pub fn failure(&mut self, kind: FailureKind, site: u32, origin: u32, calls: u64, bytes: u64) {
        self.record(
            Tag::Failure,
            &Failure { kind: kind as u32, site, origin, calls, bytes, ..Failure::new_zeroed() },
            &[],
        );
    }

    pub fn bytes(mut self) -> Vec<u8> {
        if self.scanned {
            self.scan(ScanKind::Exit);
        }
        self.files.iter().for_each(|(file, functions)| link(&self.folder.join(file), functions));
        self.header.end = (HEADER_BYTES + self.records.len()) as u64;
        let mut bytes = self.header.as_bytes().to_vec();
        bytes.resize(HEADER_BYTES, 0);
        [bytes, self.records].concat()
    }

    /// Into the folder `out`.
    pub fn write(self) -> PathBuf {
        let path =
            self.folder.join(format!("out/app.{}.{}.{EXTENSION}", self.header.pid, self.header.started));
        std::fs::write(&path, self.bytes()).unwrap();
        path
    }
}

/// A file that an earlier trace made stays, so traces that share one must name its functions in one order.
fn link(path: &Path, functions: &[String]) {
    if path.exists() {
        return;
    }
    let mut source = String::from(".text\n");
    for name in functions {
        if name != "?" {
            writeln!(source, ".type \"{name}\", @function\n.size \"{name}\", {FUNCTION_BYTES}\n\"{name}\":")
                .unwrap();
        }
        writeln!(source, ".skip {FUNCTION_BYTES}").unwrap();
    }
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let assembly = path.with_extension("s");
    std::fs::write(&assembly, source).unwrap();
    let mut gcc = Command::new("gcc");
    gcc.args(["-shared", "-nostdlib", "-Wl,--build-id=none", &format!("-Wl,-Ttext={TEXT:#x}"), "-o"]);
    assert!(gcc.arg(path).arg(assembly).status().unwrap().success());
}
