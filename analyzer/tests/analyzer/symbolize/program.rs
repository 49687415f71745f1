//! Builds and runs the programs that say where their own calls are.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use gpuleak_analyzer::symbolize::{Detail, ModuleFile, Options, Symbol, Symbolizer};
use tempfile::TempDir;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/analyzer/symbolize/programs");
pub const BUILD_ID: &str = "ab0102030405060708090a0b0c0d0e0f10111213";

pub struct Program {
    folder: TempDir,
    pub module: ModuleFile,
    /// The address and line of each tag.
    pub probes: HashMap<String, (u64, u32)>,
}

impl Program {
    /// `command` leaves `app` in the current folder. `$SRC` is the sources' folder, and `$ID`
    /// is the flag that sets `BUILD_ID`.
    pub fn build(command: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let output = shell(folder.path(), &format!("{command}\n./app"));
        let probe = |line: &str| {
            let words: Vec<_> = line.split(' ').collect();
            (words[0].to_owned(), (words[1].parse().unwrap(), words[2].parse().unwrap()))
        };
        let module = record(&folder.path().join("app"));
        Self { folder, module, probes: output.lines().map(probe).collect() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn shell(&self, command: &str) -> String {
        shell(self.folder.path(), command)
    }

    pub fn address(&self, tag: &str) -> u64 {
        self.probes[tag].0
    }

    pub fn frames(&self, symbolizer: &Symbolizer, tag: &str, detail: Detail) -> Vec<Symbol> {
        symbolizer.resolve(&[(&self.module, self.address(tag))], detail)[0].to_vec()
    }

    /// The functions at a tag, innermost first, as `inner < outer`.
    pub fn names(&self, symbolizer: &Symbolizer, tag: &str, detail: Detail) -> String {
        let frames = self.frames(symbolizer, tag, detail);
        frames.iter().map(|frame| frame.function.as_deref().unwrap_or("?")).collect::<Vec<_>>().join(" < ")
    }

    #[track_caller]
    pub fn assert_line(&self, symbolizer: &Symbolizer, tag: &str, source: &str) {
        let frame = &self.frames(symbolizer, tag, Detail::Lines)[0];
        assert_eq!(frame.file.as_deref(), Some(&*format!("{SOURCES}/{source}")), "{tag}");
        assert_eq!(frame.line, Some(self.probes[tag].1), "{tag}");
    }

    /// Everything that full debug information says of `engine.cc`.
    #[track_caller]
    pub fn assert_engine(&self, symbolizer: &Symbolizer) {
        for (tag, names) in [
            ("method", "app::Engine::load"),
            ("constructor", "app::Engine::Engine"),
            ("inlined", "app::Engine::prepare < app::Engine::load"),
            ("anonymous", "app::(anonymous namespace)::Cache::shrink"),
            ("anonymous-inlined", "app::(anonymous namespace)::Cache::grow < app::Engine::load"),
            ("static-inlined", "app::check < app::Engine::load"),
            ("extern-c", "plain_c < app::Engine::load"),
            ("clone", "app::scale"),
            ("cold", "app::rarely"),
            ("template", "app::twice<int>"),
            ("lambda", "app::Engine::load::{lambda}::operator()"),
            ("lambda-inlined", "app::Engine::load::{lambda}::operator() < app::Engine::load"),
        ] {
            assert_eq!(self.names(symbolizer, tag, Detail::Lines), names, "{tag}");
            assert_eq!(self.names(symbolizer, tag, Detail::Names), names.rsplit(" < ").next().unwrap());
            self.assert_line(symbolizer, tag, "engine.cc");
        }
        assert_eq!(self.frames(symbolizer, "inlined", Detail::Lines)[1].line, Some(self.probes["call"].1));
    }
}

pub fn symbolizer() -> Symbolizer {
    Symbolizer::new(Options::default())
}

/// Describes a file as the shim would.
pub fn record(path: &Path) -> ModuleFile {
    let notes = shell(Path::new("/"), &format!("LC_ALL=C readelf -n '{}' || true", path.display()));
    let hex = notes.lines().find_map(|line| line.split_once("Build ID: ")).map_or("", |(_, hex)| hex);
    let byte = |at: usize| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    let metadata = fs::metadata(path).unwrap();
    ModuleFile {
        path: path.to_owned(),
        build_id: (0..hex.len()).step_by(2).map(byte).collect(),
        file_size: metadata.len(),
        file_time: metadata.mtime() as u64,
    }
}

#[track_caller]
pub fn assert_problem(symbolizer: &Symbolizer, words: &str) {
    let problems = symbolizer.problems();
    assert!(problems.len() == 1 && problems[0].contains(words), "{problems:?} should say {words:?}");
}

pub fn shell(folder: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(folder).env("SRC", SOURCES);
    let output = command.env("ID", format!("-Wl,--build-id=0x{BUILD_ID}")).output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
