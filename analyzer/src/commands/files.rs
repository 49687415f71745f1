//! Reports that go to files: `--write FORMAT=FILE`, and the `-o` of `report`.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use clap::builder::{OsStringValueParser, TypedValueParser};

use super::output::{say, to_file};
use crate::gate::Decision;
use crate::read::{is_pack, is_trace};
use crate::render::{Format, Style};
use crate::report::Report;
use crate::symbolize::Symbolizer;

pub const BINARY: &str = "a pprof profile is binary, and is not written to a terminal; name a file for it";

#[derive(clap::Args)]
#[group(id = "files")]
pub struct Options {
    /// Also write the report to a file, such as junit=leaks.xml; may be repeated
    /// [formats: text, json, junit, sarif, markdown, pprof, folded, html, prometheus]
    #[arg(long, value_name = "FORMAT=FILE", value_parser = OsStringValueParser::new().try_map(destination))]
    write: Vec<(Format, PathBuf)>,
}

fn destination(text: OsString) -> Result<(Format, PathBuf), String> {
    let mut parts = text.as_bytes().splitn(2, |&byte| byte == b'=');
    let (name, path) = parts
        .next()
        .zip(parts.next().filter(|path| !path.is_empty()))
        .ok_or("it is FORMAT=FILE, such as junit=leaks.xml")?;
    let name = String::from_utf8_lossy(name);
    let format = Format::from_str(name.trim(), true).map_err(|_| {
        let known = Format::value_variants().iter().filter_map(Format::to_possible_value);
        let known: Vec<_> = known.map(|value| value.get_name().to_owned()).collect();
        format!("`{name}` is no format; those are {}", known.join(", "))
    })?;
    Ok((format, OsStr::from_bytes(path).into()))
}

impl Options {
    pub fn need_every_group(&self) -> bool {
        self.write.iter().any(|(format, _)| format.needs_every_group())
    }

    /// Makes the files' folders, and finds what mistakes it can before a long run.
    pub fn make_ready(&self) -> Result<(), String> {
        for (index, (format, path)) in self.write.iter().enumerate() {
            let is_same = |(_, other): &(Format, PathBuf)| {
                std::path::absolute(other).ok() == std::path::absolute(path).ok()
            };
            if self.write[..index].iter().any(is_same) {
                return Err(format!("--write names {} twice", path.display()));
            }
            refuse_unfit(path, *format)?;
            probe(path).map_err(|error| format!("cannot write to {}: {error}", path.display()))?;
        }
        Ok(())
    }

    /// Whether all were written. It says why one was not, and goes on with the others.
    pub fn write(
        &self,
        report: &mut Report,
        decision: &Decision,
        all: bool,
        symbolizer: &Symbolizer,
    ) -> bool {
        let mut written = true;
        for (format, path) in &self.write {
            let style = Style::new(*format, all);
            style.prepare(report, decision, symbolizer);
            Style::prepare_failing(report, decision, symbolizer);
            written &=
                write_report(path, *format, |out| style.write(report, decision, out)).map_err(say).is_ok();
        }
        written
    }
}

pub fn refuse_unfit(path: &Path, format: Format) -> Result<(), String> {
    // Opening a pipe would wait, or end it for its reader.
    let Ok(kind) = fs::metadata(path).map(|metadata| metadata.file_type()) else { return Ok(()) };
    let is_terminal = || File::options().write(true).open(path).is_ok_and(|file| file.is_terminal());
    if kind.is_file() && (is_trace(path) || is_pack(path)) {
        Err(format!("{} is a trace, and the report would overwrite it", path.display()))
    } else if format == Format::Pprof && kind.is_char_device() && is_terminal() {
        Err(BINARY.into())
    } else {
        Ok(())
    }
}

/// Leaves the file as it was.
fn probe(path: &Path) -> io::Result<()> {
    match fs::metadata(path) {
        Ok(found) if found.is_file() || found.is_dir() => File::options().write(true).open(path).map(drop),
        Ok(_) => Ok(()),
        Err(_) if path.is_symlink() => Ok(()),
        Err(_) => {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            File::create(path)?;
            // Another rank's `gpuleak` may have removed it already.
            let _ = fs::remove_file(path);
            Ok(())
        }
    }
}

/// A collector may read metrics at any moment, so their file is replaced in one step.
pub fn write_report(
    path: &Path,
    format: Format,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), String> {
    let target = path.canonicalize().unwrap_or_else(|_| path.into());
    let is_stream = path.starts_with("/dev") && !path.starts_with("/dev/shm") || path.starts_with("/proc");
    if format != Format::Prometheus || is_stream || target.exists() && !target.is_file() {
        return write_whole(path, write);
    }
    let replace = || {
        // The collector is another user, so the file gets the usual permissions, not a temporary file's.
        let usual = fs::Permissions::from_mode(0o666);
        let file =
            tempfile::Builder::new().permissions(usual).tempfile_in(target.parent().unwrap_or(&target))?;
        let mut out = io::BufWriter::new(file);
        write(&mut out)?;
        out.into_inner()?.persist(&target)?;
        Ok(())
    };
    replace().map_err(|error: io::Error| format!("cannot write to {}: {error}", path.display()))
}

/// Half a report could pass for a whole one with fewer leaks, so none is left.
pub fn write_whole(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), String> {
    let mut opened = false;
    let written = to_file(path, |out| {
        opened = true;
        write(out)
    });
    if written.is_err() && opened && fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_file()) {
        let _ = fs::remove_file(path);
    }
    written
}
