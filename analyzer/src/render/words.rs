//! Numbers and names, as people read them.

use std::borrow::Cow;
use std::collections::BTreeSet;

use gpuleak_format::Memory;

use crate::report::{Amount, memory_name};

pub use crate::util::units::size;

/// Escapes what could move a terminal's cursor or reorder its text. Names come from the traced program.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_unprintable) {
        return text.into();
    }
    let mut escaped = String::new();
    for character in text.chars() {
        if is_unprintable(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

pub fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Such as `1.3 GiB`, `10 handles (5.5 MiB)` or `2.0 KiB and 10 handles`.
pub fn amount(amount: Amount) -> String {
    let handles = count(amount.handles, "handle");
    match amount {
        Amount { bytes: 0, handles: 0, viewed: 1.., .. } => format!("{} in views", size(amount.viewed)),
        Amount { handles: 0, .. } => size(amount.weight()),
        Amount { bytes: 0, cost: 0, .. } => handles,
        Amount { bytes: 0, cost, .. } => format!("{handles} ({})", size(cost)),
        _ => format!("{} and {handles}", size(amount.weight())),
    }
}

/// What blocks really take, if that is much more than the `bytes` that were asked for.
pub fn real_cost(bytes: u64, overhead: u64) -> Option<String> {
    const WORTH_A_WORD: u64 = 256 << 10;
    (overhead >= WORTH_A_WORD.max(bytes / 2)).then(|| size(bytes.saturating_add(overhead)))
}

/// Such as `host, device`.
pub fn memories(kinds: impl IntoIterator<Item = Memory>) -> String {
    BTreeSet::from_iter(kinds).into_iter().map(memory_name).collect::<Vec<_>>().join(", ")
}

pub fn size_if_known(bytes: Option<u64>) -> String {
    bytes.map_or_else(|| "unknown".into(), size)
}

/// Such as `1.5 s`, `12 min` or `3 days`.
pub fn duration(seconds: f64) -> String {
    match seconds {
        ..0.1 => format!("{:.0} ms", seconds * 1e3),
        ..100.0 => format!("{seconds:.1} s"),
        ..6000.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.1} h", seconds / 3600.0),
        _ => format!("{:.0} days", seconds / 86400.0),
    }
}

/// A time in a trace.
pub fn moment(nanoseconds: u64) -> String {
    duration(nanoseconds as f64 / 1e9)
}

/// A bar for each value, from the lowest to the highest.
pub fn sparkline(values: &[u64]) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let (low, high) =
        values.iter().fold((u64::MAX, 0), |(low, high), &value| (value.min(low), value.max(high)));
    let bar = |&value: &u64| BARS[((value - low) as f64 / (high - low).max(1) as f64 * 7.0).round() as usize];
    values.iter().map(bar).collect()
}

/// Such as `1 leak` or `3 processes`.
pub fn count(number: u64, noun: &str) -> String {
    match number {
        1 => format!("1 {noun}"),
        _ if noun.ends_with('s') => format!("{number} {noun}es"),
        _ => format!("{number} {noun}s"),
    }
}

/// At most `limit` characters: a text that is longer loses its middle.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    let length = text.chars().count();
    if length <= limit {
        return text.into();
    }
    let end = (limit - 3) / 2;
    let start: String = text.chars().take(limit - 3 - end).collect();
    format!("{start}...{}", text.chars().skip(length - end).collect::<String>()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_change_unit_where_they_round_up() {
        let sizes = [0, 1023, 1024, (1 << 20) - 1, 1_395_864_371, u64::MAX].map(size);
        assert_eq!(sizes, ["0 B", "1023 B", "1.0 KiB", "1.0 MiB", "1.3 GiB", "16.0 EiB"]);
    }

    #[test]
    fn escapes_and_line_ends_become_text() {
        assert_eq!(printable("a\x1b[2J\nb\u{9b}é\u{202e}"), "a\\u{1b}[2J\\nb\\u{9b}é\\u{202e}");
    }

    #[test]
    fn a_long_name_keeps_both_ends() {
        assert_eq!(shorten("ééééé12345ééééé", 9), "ééé...ééé");
    }
}
