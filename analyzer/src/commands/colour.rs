//! Colour for the text report. It is added line by line on the way to a terminal, so the report
//! itself has none, and no other format or file can get any.

use std::env;
use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};

/// Whether the user wants colour on this stream.
pub fn suits(stream: &impl IsTerminal) -> bool {
    stream.is_terminal()
        && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && env::var_os("TERM").is_some_and(|name| !name.is_empty() && name != "dumb")
}

/// Runs `write`, which writes a text report, with or without colour.
pub fn painted(
    wanted: bool,
    out: &mut dyn Write,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    if !wanted {
        return write(out);
    }
    let mut painter = Painter { out, line: Vec::new() };
    write(&mut painter)?;
    painter.out.write_all(&painter.line)
}

struct Painter<'a> {
    out: &'a mut dyn Write,
    line: Vec<u8>,
}

impl Write for Painter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece);
            if let Some(line) = self.line.strip_suffix(b"\n") {
                let line = String::from_utf8_lossy(line);
                let style = style_of(&line);
                writeln!(self.out, "{style}{line}{style:#}")?;
                self.line.clear();
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

fn style_of(line: &str) -> Style {
    match line.strip_prefix("gpuleak: ") {
        Some(answer) if answer.starts_with("no leaks:") => AnsiColor::Green.on_default().bold(),
        Some(answer) if answer.starts_with("inconclusive") => AnsiColor::Yellow.on_default().bold(),
        Some(_) => AnsiColor::Red.on_default().bold(),
        None if line.starts_with("Leak of") => AnsiColor::Red.on_default(),
        None if line.trim_start().starts_with("... ") => Style::new().dimmed(),
        None if line.starts_with(char::is_alphanumeric) => Style::new().bold(),
        None => Style::new(),
    }
}
