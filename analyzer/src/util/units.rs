//! Amounts as people type and read them, in options and in `gpuleak.toml`.
//!
//! One country's `1,500` is another's `1.500`. So a point is only ever a decimal point, and nothing but `_` may
//! group digits.

use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::time::Duration;

/// Besides spaces of any width.
const SEPARATORS: [char; 3] = [',', '\'', '’'];

/// The number with which `text` begins, however its digits are grouped, and the rest.
fn split(text: &str) -> (&str, &str) {
    let text = text.trim();
    let is_part = |each: char| {
        each.is_ascii_digit() || each.is_whitespace() || "._".contains(each) || SEPARATORS.contains(&each)
    };
    let start = &text[..text.find(|each| !is_part(each)).unwrap_or(text.len())];
    let number = start.trim_end_matches(|each: char| !each.is_ascii_digit() && each != '.');
    (number, text[number.len()..].trim_start())
}

/// Refuses a text that begins with a number such as `1,000`, `1 000`, `1,5` or `1.000.000`.
pub fn unseparated(text: &str) -> Result<(), String> {
    let number = split(text).0;
    let is_separator = |each: char| each.is_whitespace() || SEPARATORS.contains(&each);
    match number.contains(is_separator) || number.matches('.').count() > 1 {
        true => Err(format!("write `{number}` without separators, and with a point for any fraction")),
        false => Ok(()),
    }
}

/// Whether the point in `number` could be one that groups thousands.
fn may_be_grouped(number: &str) -> bool {
    number.split_once('.').is_some_and(|(whole, fraction)| {
        (1..=3).contains(&whole.len()) && !whole.starts_with('0') && fraction.len() == 3
    })
}

/// For what has no parts, such as bytes.
fn whole(number: &str) -> Result<(), String> {
    let has_fraction = number.split_once('.').is_some_and(|(_, digits)| digits.bytes().any(|d| d != b'0'));
    match has_fraction || may_be_grouped(number) {
        true => Err(format!("`{number}` must be a whole number; write it without separators")),
        false => Ok(()),
    }
}

/// A number that is not negative, times its unit. `expected` says how that is written.
fn quantity(text: &str, units: &[(&str, f64)], expected: &str) -> Result<f64, String> {
    unseparated(text)?;
    let (number, unit) = split(text);
    let (unit, factor) = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit)).ok_or(expected)?;
    let value: f64 = number.replace('_', "").parse().map_err(|_| expected)?;
    // `1.125GiB` is a good size, and so no error.
    if may_be_grouped(number) {
        let (other, out) = (number.replace('.', ""), &mut io::stderr());
        let _ = writeln!(
            out,
            "gpuleak: {number}{unit} is read with a decimal point; for {other}{unit}, write it without separators"
        );
    }
    Some(value * factor).filter(|value| value.is_finite()).ok_or_else(|| expected.into())
}

/// `kB` and `MB` are powers of 1000. `KiB`, `Ki` and a bare `k` are powers of 1024.
pub fn bytes(text: &str) -> Result<u64, String> {
    const SINGLE: [&str; 4] = ["", "B", "byte", "bytes"];
    unseparated(text)?;
    let (number, unit) = split(text);
    if SINGLE.iter().any(|name| name.eq_ignore_ascii_case(unit)) {
        whole(number)?;
    }
    let mut units: Vec<_> = SINGLE.map(|name| (name.to_owned(), 1.0)).into();
    for (power, prefix) in (1..).zip(["K", "M", "G", "T"]) {
        let suffixes = [("", 1024f64), ("i", 1024.0), ("iB", 1024.0), ("B", 1000.0)];
        units.extend(suffixes.map(|(suffix, base)| (format!("{prefix}{suffix}"), base.powi(power))));
    }
    let units: Vec<_> = units.iter().map(|(name, factor)| (name.as_str(), *factor)).collect();
    let expected = format!("`{text}` is no size, as 512, 64k, 10MiB and 1.5 GB are");
    let bytes = quantity(text, &units, &expected)?;
    if bytes < u64::MAX as f64 { Ok(bytes.round() as u64) } else { Err(expected) }
}

pub fn count(text: &str, range: RangeInclusive<u64>) -> Result<u64, String> {
    unseparated(text)?;
    whole(split(text).0)?;
    let count = text.trim().replace('_', "").parse().ok().filter(|count| range.contains(count));
    count.ok_or_else(|| match range.into_inner() {
        (least, u64::MAX) => format!("`{text}` is no whole number of at least {least}"),
        (least, most) => format!("`{text}` is no whole number from {least} to {most}"),
    })
}

/// Without a unit it is in seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    const EXPECTED: &str = "a duration is a number with ms, s, m, h or d, such as 1.5s";
    let units =
        [("ms", 1e-3), ("", 1.0), ("s", 1.0), ("m", 60.0), ("min", 60.0), ("h", 3600.0), ("d", 86400.0)];
    Duration::try_from_secs_f64(quantity(text, &units, EXPECTED)?).map_err(|_| EXPECTED.into())
}

pub fn percent(text: &str) -> Result<f64, String> {
    quantity(text, &[("%", 0.01)], "a part is a number with a percent sign, such as 25%")
}

/// Refuses a list of whole numbers that reads better as one number, such as `1,024` or `1.000`.
pub fn plain_list(text: &str) -> Result<(), String> {
    // In `007,008` the zeros only pad.
    let is_group = |(before, item): (&str, &str)| {
        let before = before.rsplit('-').next().unwrap_or(before).trim();
        item.bytes().take_while(u8::is_ascii_digit).count() == 3
            && item.starts_with('0')
            && !before.starts_with('0')
    };
    match text.contains('.') || text.split(',').zip(text.split(',').skip(1)).any(is_group) {
        true => Err(format!("write each number in `{text}` without separators")),
        false => Ok(()),
    }
}

/// Such as `512 B` or `1.3 GiB`.
pub fn size(bytes: u64) -> String {
    if bytes < 1024 {
        return format!("{bytes} B");
    }
    let mut value = bytes as f64 / 1024.0;
    for unit in ["KiB", "MiB", "GiB", "TiB", "PiB"] {
        if value < 1023.95 {
            return format!("{value:.1} {unit}");
        }
        value /= 1024.0;
    }
    format!("{value:.1} EiB")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_binary_unless_they_say_otherwise() {
        let sizes = ["0", " 12 bytes ", "64k", "64kB", "10MiB", "2Gi", "1.5 GB", "4.35mb", "1_000", "1024.0"];
        let expected = [0, 12, 65536, 64000, 10 << 20, 2 << 30, 1_500_000_000, 4_350_000, 1000, 1024];
        assert_eq!(sizes.map(|text| bytes(text).unwrap()), expected);
        for text in ["", "MiB", "-1", "10 MiBs", "99999999999T", "1.5", "1,"] {
            assert!(bytes(text).is_err(), "{text}");
        }
    }

    #[test]
    fn other_quantities_have_their_units() {
        let durations = ["250ms", "1.5", "2m", "0.125s"].map(|text| duration(text).unwrap().as_millis());
        assert_eq!(durations, [250, 1500, 120_000, 125]);
        assert_eq!((percent("50%"), count(" 1_000", 1..=1000)), (Ok(0.5), Ok(1000)));
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "s", "-1", "1e9", "nan", "1.2.3", "5 weeks", "é"] {
            assert!(duration(text).is_err() && bytes(text).is_err() && percent(text).is_err(), "{text}");
            assert!(count(text, 0..=u64::MAX).is_err(), "{text}");
        }
        assert!(percent("0.5").is_err() && duration(&"9".repeat(30)).is_err() && count("9", 1..=8).is_err());
    }

    #[test]
    fn separators_are_named_as_the_cause() {
        let says_so = |error: Option<String>| error.is_some_and(|error| error.contains("without separators"));
        for number in ["1,000", "1,5", "1 000", "1\u{202f}000", "1'000", "1’000", "1.000.000", "1,000.5"] {
            let with = |unit| format!("{number}{unit}");
            let errors = [
                bytes(&with(" MB")).err(),
                duration(&with("ms")).err(),
                percent(&with("%")).err(),
                count(number, 0..=u64::MAX).err(),
            ];
            assert!(errors.into_iter().all(says_so), "{number}");
        }
        assert!(["1.500", "1.000", "64.000 B"].into_iter().all(|text| says_so(bytes(text).err())));
        assert!(says_so(count("1.000", 0..=u64::MAX).err()));
        assert!(
            ["1,000", "0-1,024", "1,000-1,023", "1.000"].into_iter().all(|l| says_so(plain_list(l).err()))
        );
        assert!(
            ["1,100", "1,0", "3,0-2", "007,008", "0-3, 7"].into_iter().all(|list| plain_list(list).is_ok())
        );
    }
}
