//! What holds for every program that is started from here.

use std::ffi::CStr;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::process::Command;

use gpuleak_format::RUN_VARIABLE;

use super::remark::{Level, Remark};
use crate::analysis::{Settings, analyze};
use crate::facts::thresholds::Thresholds;
use crate::gate::Decision;
use crate::knowledge::Knowledge;
use crate::launch::{self, preload_path};
use crate::read::traces_in;
use crate::symbolize::{Options, Symbolizer};

pub fn examine(folder: &Path) -> Vec<Remark> {
    let mut remarks = match preload_path() {
        Ok(library) => {
            vec![Level::Fine.says(format!("The library is {}.", library.display())), trial(&library, folder)]
        }
        Err(error) => vec![Level::Problem.says(format!("{error}."))],
    };
    remarks.push(glibc());
    remarks.extend(limit(libc::RLIMIT_AS, "Address space", "The tracer's tables count towards that."));
    remarks.extend(limit(libc::RLIMIT_FSIZE, "File size", "Recording stops if a trace gets that long."));
    remarks.extend(driver());
    remarks
}

/// Traces a short program on the file system that `folder` is on, or would be.
fn trial(library: &Path, folder: &Path) -> Remark {
    let make_scratch = || {
        let folder = std::path::absolute(folder)?;
        launch::folder::refuse_planted_links(&folder)?;
        let nearest = folder.ancestors().find(|path| path.exists()).unwrap_or(&folder);
        let scratch = nearest.join(format!(".gpuleak-doctor-{}", std::process::id()));
        DirBuilder::new().mode(0o700).create(&scratch).map(|()| scratch)
    };
    let scratch = match make_scratch() {
        Ok(scratch) => scratch,
        Err(error) => return Level::Problem.says(format!("{} can't be written: {error}.", folder.display())),
    };
    let doubt = trace_self(library, &scratch).unwrap_or_else(|error| Some(error.to_string()));
    // An empty folder that stays behind does no harm.
    let _ = fs::remove_dir_all(scratch);
    match doubt {
        None => Level::Fine
            .says(format!("A trial run was traced and checked, and {} can be written.", folder.display())),
        Some(doubt) => Level::Problem.says(format!("A trial run failed: {doubt}")),
    }
}

/// Gives the reason, if the run has no verdict.
fn trace_self(library: &Path, folder: &Path) -> io::Result<Option<String>> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("--version").env("LD_PRELOAD", library).env("GPULEAK_OUT", folder).env("GPULEAK_QUIET", "1");
    let output = command.env_remove("GPULEAK_REPORT").env_remove(RUN_VARIABLE).output()?;
    let settings = Settings {
        knowledge: Knowledge::builtin(),
        thresholds: Thresholds::default(),
        suppressions: Default::default(),
        symbols: Options::default(),
        every_group: false,
    };
    let mut report = analyze(traces_in(folder)?, Vec::new(), &Symbolizer::new(Options::default()), &settings);
    report.expect_own_ranks();
    let doubt = Decision::of(&report).doubts.into_iter().next();
    // The loader or the shim knows the cause best.
    let said = String::from_utf8_lossy(&output.stderr).lines().next().map(String::from);
    Ok(doubt.map(|doubt| said.unwrap_or(doubt)))
}

fn glibc() -> Remark {
    // SAFETY: it returns a static C string.
    let version = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy();
    let numbers: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
    if numbers[..] >= [2, 35][..] {
        Level::Fine.says(format!("glibc is {version}."))
    } else {
        Level::Limit.says(format!(
            "glibc is {version}. Before 2.35, a stack that only libgcc can unwind waits for the lock of dl_iterate_phdr."
        ))
    }
}

fn limit(resource: libc::__rlimit_resource_t, what: &str, effect: &str) -> Option<Remark> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: it writes only to `limit`.
    unsafe { libc::getrlimit(resource, &mut limit) };
    (limit.rlim_cur != libc::RLIM_INFINITY)
        .then(|| Level::Limit.says(format!("{what} is limited to {} KiB. {effect}", limit.rlim_cur >> 10)))
}

fn driver() -> Vec<Remark> {
    // SAFETY: the name is a C string. Loading NVIDIA's libraries starts nothing on a card.
    let loads = |name: &CStr| !unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY) }.is_null();
    if !loads(c"libcuda.so.1") {
        return vec![
            Level::Limit.says("There is no CUDA driver (libcuda.so.1), so only host memory can be traced."),
        ];
    }
    let nvml = match loads(c"libnvidia-ml.so.1") {
        true => Level::Fine.says("NVML loads."),
        false => Level::Limit
            .says("There is no NVML (libnvidia-ml.so.1), which tells a process's share of a card."),
    };
    vec![Level::Fine.says("The CUDA driver libcuda.so.1 loads."), nvml]
}
