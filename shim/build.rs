use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    // The standard library's panic machinery is the only code here with dynamic TLS, whose lookup
    // can call malloc. Binding that lookup to a trap keeps it out of the library for good.
    println!("cargo::rustc-link-arg-cdylib=-Wl,--wrap=__tls_get_addr");
    // The shim's own calls and addresses must not resolve to an interposer's, nor be bound lazily.
    // Plain `-Bsymbolic` would also put the shim first in its own `dlsym` searches.
    // zig has only that, and the analyzer's build, which sets this variable, takes its effect off again.
    println!("cargo::rerun-if-env-changed=GPULEAK_PLAIN_SYMBOLIC");
    let which = if env::var_os("GPULEAK_PLAIN_SYMBOLIC").is_some() { "" } else { "-functions" };
    println!("cargo::rustc-link-arg-cdylib=-Wl,-Bsymbolic{which},-z,now,-z,nodelete");

    if lacks_unwind_tables()? {
        return Err(io::Error::other("before Rust 1.92, RUSTFLAGS must have -Cforce-unwind-tables=yes"));
    }

    // Some unit tests need NVIDIA's headers. The variable must not make a release build start over.
    println!("cargo::rustc-check-cfg=cfg(lacks, values(\"cuda-headers\", \"video-headers\"))");
    if env::var_os("GPULEAK_CUDA_HEADERS").is_none() {
        println!("cargo::rustc-cfg=lacks=\"cuda-headers\"");
    }
    if !Path::new("/usr/include/ffnvcodec").exists() {
        println!("cargo::rustc-cfg=lacks=\"video-headers\"");
    }
    if env::var_os("PROFILE").is_some_and(|profile| profile == "debug") {
        println!("cargo::rerun-if-env-changed=GPULEAK_CUDA_HEADERS");
    }

    let mut sources = DefaultHasher::new();
    for folder in ["src", "../format/src"] {
        println!("cargo::rerun-if-changed={folder}");
        hash(Path::new(folder), &mut sources)?;
    }
    println!("cargo::rustc-env=GPULEAK_SOURCES={:016x}", sources.finish());
    Ok(())
}

/// `.cargo/config.toml` asks for them, but `RUSTFLAGS` takes its place.
fn lacks_unwind_tables() -> io::Result<bool> {
    let version =
        Command::new(env::var_os("RUSTC").unwrap_or("rustc".into())).arg("--version").output()?.stdout;
    let is_old =
        ["1.89.", "1.90.", "1.91."].iter().any(|old| version.starts_with(format!("rustc {old}").as_bytes()));
    Ok(is_old
        && !env::var("CARGO_ENCODED_RUSTFLAGS").is_ok_and(|flags| flags.contains("force-unwind-tables")))
}

fn hash(path: &Path, sources: &mut DefaultHasher) -> io::Result<()> {
    if path.is_dir() {
        let mut entries =
            fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        entries.sort();
        entries.iter().try_for_each(|entry| hash(entry, sources))?;
    } else if path.is_file() && path.extension() == Some("rs".as_ref()) {
        fs::read(path)?.hash(sources);
    }
    Ok(())
}
