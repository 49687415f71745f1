//! Text without the heap.

use core::ffi::CStr;
use core::fmt;

/// Up to `N - 1` bytes and a NUL. What doesn't fit is dropped, and remembered.
#[derive(Clone)]
pub struct Text<const N: usize> {
    bytes: [u8; N],
    length: usize,
    cut: bool,
}

impl<const N: usize> Text<N> {
    pub const fn new() -> Self {
        Text { bytes: [0; N], length: 0, cut: false }
    }

    pub fn of(arguments: fmt::Arguments) -> Self {
        let mut text = Self::new();
        text.format(arguments);
        text
    }

    pub fn push(&mut self, more: &[u8]) -> &mut Self {
        let room = self.bytes.get_mut(self.length..N - 1).unwrap_or_default();
        let count = fill(room, more);
        self.cut |= count < more.len();
        self.truncate(self.length + count)
    }

    pub fn format(&mut self, arguments: fmt::Arguments) -> &mut Self {
        // `write_str` never fails.
        let _ = fmt::write(self, arguments);
        self
    }

    pub fn truncate(&mut self, length: usize) -> &mut Self {
        if let Some(end) = self.bytes.get_mut(length) {
            *end = 0;
            self.length = length;
        }
        self
    }

    pub fn bytes(&self) -> &[u8] {
        self.bytes.get(..self.length).unwrap_or_default()
    }

    /// Empty if anything was dropped, since part of a path is another path.
    pub fn c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.bytes).ok().filter(|_| !self.cut).unwrap_or_default()
    }
}

impl<const N: usize> fmt::Write for Text<N> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes());
        Ok(())
    }
}

/// Shows bytes that are nearly always UTF-8, such as a path.
pub struct Lossy<'a>(pub &'a [u8]);

impl fmt::Display for Lossy<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut letters = self
            .0
            .utf8_chunks()
            .flat_map(|chunk| chunk.valid().chars().chain(chunk.invalid().first().map(|_| '?')));
        letters.try_for_each(|letter| {
            fmt::Write::write_char(out, if letter.is_control() { '?' } else { letter })
        })
    }
}

/// Copies as much as fits, and returns how much that was.
pub fn fill(to: &mut [u8], from: &[u8]) -> usize {
    to.iter_mut().zip(from).map(|(to, from)| *to = *from).count()
}

pub fn number(digits: &[u8], radix: u32) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(digits.strip_prefix(b"0x").unwrap_or(digits)).ok()?, radix).ok()
}

pub fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

pub fn contains(text: &[u8], part: &[u8]) -> bool {
    (0..text.len()).any(|at| text.get(at..).is_some_and(|rest| rest.starts_with(part)))
}

/// The bytes of a C string, or none for a null pointer.
///
/// # Safety
/// `address` is 0, or a string that lives for `'a`.
pub unsafe fn c_bytes<'a>(address: usize) -> &'a [u8] {
    // SAFETY: the caller vouches for the string.
    if address == 0 { &[] } else { unsafe { CStr::from_ptr(address as _) }.to_bytes() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_that_does_not_fit_is_no_path() {
        let mut path = Text::<8>::of(format_args!("/a/{}", 1234));
        assert_eq!(path.c_str(), c"/a/1234");
        assert_eq!(path.push(b"5").c_str(), c"");
        assert_eq!(path.bytes(), b"/a/1234");
    }
}
