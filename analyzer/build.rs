//! Builds the shim for the executable to carry, since `cargo install` installs no library.
//!
//! Only release builds do, so `cargo check`, clippy and the unit tests never wait for it.
//! `GPULEAK_EMBED=1` or `0` overrides that.

use std::error::Error;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// How `RUSTFLAGS` separates its flags by the time that it gets here.
const SEPARATOR: &str = "\x1f";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed=GPULEAK_EMBED");
    // `scripts/wheel` sets it, to link the shim for an older glibc.
    println!("cargo::rerun-if-env-changed=RUSTC_LINKER");
    let embed = match env::var("GPULEAK_EMBED").unwrap_or_default().as_str() {
        "" => env::var("PROFILE")? == "release",
        "1" => true,
        "0" => false,
        other => return Err(format!("GPULEAK_EMBED is {other}, and must be 1 or 0").into()),
    };
    look_for_tools(env::var("PROFILE")? == "debug");
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    let library = if embed { build_shim(&out.join("shim"))? } else { Vec::new() };
    Ok(fs::write(out.join("libgpuleak.so"), library)?)
}

/// Some of the symbolizer's tests need these, and are shown as ignored without them.
fn look_for_tools(is_for_tests: bool) {
    let tools = [
        ("xz", "xz --version"),
        ("dwz", "dwz --version"),
        ("dwp", "dwp --version"),
        ("aarch64", "aarch64-linux-gnu-gcc --version"),
        ("zstd", "objcopy --help | grep zstd"),
    ];
    for (tool, script) in tools {
        println!("cargo::rustc-check-cfg=cfg(lacks, values({tool:?}))");
        if !Command::new("sh").args(["-c", script]).output().is_ok_and(|output| output.status.success()) {
            println!("cargo::rustc-cfg=lacks={tool:?}");
            // Installing a package must not make a release build start over.
            if is_for_tests {
                println!("cargo::rerun-if-changed=/usr/bin");
            }
        }
    }
}

fn build_shim(folder: &Path) -> Result<Vec<u8>, Box<dyn Error>> {
    let root = env::current_dir()?.join("..");
    for input in ["shim", "format", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed=../{input}");
    }
    let target = env::var("TARGET")?;
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(["rustc", "--release", "--locked", "--package", "gpuleak-shim", "--target", &target]);
    // The outer cargo holds the lock of any folder that the user has configured.
    cargo.env("CARGO_TARGET_DIR", folder).env("CARGO_BUILD_BUILD_DIR", folder);
    cargo.env("CARGO_ENCODED_RUSTFLAGS", link_flags(&env::var("CARGO_ENCODED_RUSTFLAGS")?));
    // Under `cargo clippy --release` this is clippy.
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER");
    let linker = env::var_os("RUSTC_LINKER").map(PathBuf::from);
    if let Some(linker) = &linker {
        cargo.env(format!("CARGO_TARGET_{}_LINKER", target.to_uppercase().replace('-', "_")), linker);
    }
    let by_zig =
        linker.is_some_and(|path| path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"zig")));
    if by_zig {
        // zig would link in an unwinder of its own, which doesn't know the frames that a JIT registers.
        cargo
            .env("GPULEAK_PLAIN_SYMBOLIC", "1")
            .arg("--")
            .arg(format!("-Clink-arg={}", system_libgcc(&target)?));
    }
    if !cargo.current_dir(root).stdout(io::stderr()).status()?.success() {
        return Err("the shim did not build; `cargo build --release -p gpuleak-shim` builds it alone".into());
    }
    let mut library = fs::read(folder.join(target).join("release/libgpuleak.so"))?;
    if by_zig {
        clear_symbolic_flag(&mut library).ok_or("the shim that zig linked has no dynamic flags")?;
    }
    Ok(library)
}

fn system_libgcc(target: &str) -> Result<String, Box<dyn Error>> {
    let is_native = env::var("HOST")? == target;
    let compiler = if is_native { "cc".into() } else { format!("{}-gcc", target.replace("-unknown", "")) };
    let found = Command::new(&compiler).arg("-print-file-name=libgcc_s.so.1").output();
    let found = found.map_err(|error| format!("cannot ask {compiler} for its libgcc: {error}"))?;
    Ok(String::from_utf8(found.stdout)?.trim_end().into())
}

/// Leaves what `-Bsymbolic-functions` would have given: the shim exports nothing but functions.
fn clear_symbolic_flag(elf: &mut [u8]) -> Option<()> {
    const PT_DYNAMIC: u32 = 2;
    const DT_FLAGS: usize = 30;
    const DF_SYMBOLIC: u8 = 2;
    let word = |at: usize| Some(u64::from_le_bytes(*elf.get(at..)?.first_chunk()?) as usize);
    let (headers, count) = (word(32)?, word(56)? as u16);
    let is_dynamic = |&header: &usize| word(header).is_some_and(|kind| kind as u32 == PT_DYNAMIC);
    let dynamic = (headers..).step_by(56).take(count.into()).find(is_dynamic)?;
    let mut entries = (word(dynamic + 8)?..).step_by(16).take(word(dynamic + 32)? / 16);
    let flags = entries.find(|&entry| word(entry) == Some(DT_FLAGS))?;
    *elf.get_mut(flags + 8)? &= !DF_SYMBOLIC;
    Some(())
}

/// The flags that say how to link, and so for which glibc. The others are for the analyzer alone:
/// code for coverage or a sanitizer would allocate inside the shim's hooks. One flag is added, from
/// `.cargo/config.toml`, which `cargo install --git` doesn't read.
fn link_flags(encoded: &str) -> String {
    let mut words = encoded.split(SEPARATOR);
    let mut kept = vec!["-Cforce-unwind-tables=yes".to_owned()];
    while let Some(word) = words.next() {
        let flag = match word {
            "-C" | "-L" => format!("{word}{}", words.next().unwrap_or_default()),
            "--codegen" => format!("-C{}", words.next().unwrap_or_default()),
            "--sysroot" | "--remap-path-prefix" => format!("{word}={}", words.next().unwrap_or_default()),
            _ => word.replacen("--codegen=", "-C", 1),
        };
        let wanted =
            ["-Clink-arg", "-Clink-self", "-Clinker=", "-Clinker-f", "-L", "--sysroot", "--remap-path"];
        if wanted.iter().any(|start| flag.starts_with(start)) {
            kept.push(flag);
        }
    }
    kept.join(SEPARATOR)
}
