//! Amounts as people type and read them.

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

/// A number that is not negative, times its unit.
pub fn quantity(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    let text = text.trim();
    let (number, unit) =
        text.split_at(text.find(|each: char| !each.is_ascii_digit() && each != '.').unwrap_or(text.len()));
    let (_, factor) = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit.trim_start()))?;
    Some(number.parse::<f64>().ok()? * factor).filter(|value| value.is_finite())
}

/// `kB` and `MB` are powers of 1000. `KiB`, `Ki` and a bare `k` are powers of 1024.
pub fn bytes(text: &str) -> Result<u64, String> {
    let mut units: Vec<_> = ["", "B", "byte", "bytes"].map(|name| (name.to_owned(), 1.0)).into();
    for (power, prefix) in (1..).zip(["K", "M", "G", "T"]) {
        let suffixes = [("", 1024f64), ("i", 1024.0), ("iB", 1024.0), ("B", 1000.0)];
        units.extend(suffixes.map(|(suffix, base)| (format!("{prefix}{suffix}"), base.powi(power))));
    }
    let units: Vec<_> = units.iter().map(|(name, factor)| (name.as_str(), *factor)).collect();
    let bytes = quantity(&text.replace('_', ""), &units).filter(|&bytes| bytes < u64::MAX as f64);
    bytes
        .map(|bytes| bytes.round() as u64)
        .ok_or(format!("`{text}` is no size, as 512, 64k, 10MiB and 1.5 GB are"))
}

pub fn percent(text: &str) -> Result<f64, &'static str> {
    quantity(text, &[("%", 0.01)]).ok_or("a part is a number with a percent sign, such as 25%")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_binary_unless_they_say_otherwise() {
        let sizes = ["0", " 12 bytes ", "64k", "64kB", "10MiB", "2Gi", "1.5 GB", "4.35mb", "1_000"];
        let expected = [0, 12, 65536, 64000, 10 << 20, 2 << 30, 1_500_000_000, 4_350_000, 1000];
        assert_eq!(sizes.map(|text| bytes(text).unwrap()), expected);
        for text in ["", "MiB", "-1", "1,5 GB", "1 000", "10 MiBs", "99999999999T"] {
            assert!(bytes(text).is_err(), "{text}");
        }
    }
}
