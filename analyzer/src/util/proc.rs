//! Reads `/proc`.

use std::fs;
use std::io;

use procfs_core::FromRead;

/// Parses `/proc/{path}`. The names of threads and files may be any bytes, which the parsers would refuse.
pub fn read<T: FromRead>(path: impl AsRef<str>) -> io::Result<T> {
    let bytes = fs::read(format!("/proc/{}", path.as_ref()))?;
    T::from_read(String::from_utf8_lossy(&bytes).as_bytes()).map_err(io::Error::other)
}

/// The ids of the processes or threads in `/proc/{folder}`.
pub fn ids(folder: &str) -> impl Iterator<Item = i32> + use<> {
    let entries = fs::read_dir(format!("/proc/{folder}")).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}
