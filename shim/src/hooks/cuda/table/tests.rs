use super::HOOKS;
use super::unhooked::{ENDING_WORDS, UNHOOKED};
use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const HEADERS: &str = "#include <type_traits>\n#define __CUDA_API_VERSION_INTERNAL\n#include <cuda.h>\n#include <cuda_runtime_api.h>\n";

fn compile(include: &Path, mode: &str, source: &str) -> String {
    let mut compiler = Command::new("g++");
    compiler.args(["-xc++", "-std=c++17", "-w", mode, "-", "-I"]).arg(include);
    let mut child = compiler.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "the table disagrees with the headers in {}", include.display());
    String::from_utf8(output.stdout).unwrap()
}

/// The include folders of CUDA 11, 12 and 13, as `scripts/cuda-headers` prints them.
fn header_folders() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("GPULEAK_CUDA_HEADERS").unwrap()).collect()
}

fn identifiers(include: &Path) -> BTreeSet<String> {
    let text = compile(include, "-E", HEADERS);
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').map(str::to_owned).collect()
}

#[test]
#[cfg_attr(lacks = "cuda-headers", ignore = "needs GPULEAK_CUDA_HEADERS (scripts/cuda-headers)")]
fn parameters_are_those_of_nvidias_headers() {
    let folders = header_folders();
    let mut unchecked: BTreeSet<_> =
        HOOKS.iter().filter(|hook| !hook.is_video()).map(|hook| hook.name.to_str().unwrap()).collect();
    for include in folders {
        let declared = identifiers(&include);
        let mut source = HEADERS.to_owned();
        for hook in &HOOKS {
            let name = hook.name.to_str().unwrap();
            // The runtime's header declares a per-thread variant only by renaming the plain one.
            let declared_as = if hook.is_runtime() { name.trim_end_matches("_ptsz") } else { name };
            if declared.contains(declared_as) {
                let result = if hook.is_runtime() { "cudaError_t" } else { "CUresult" };
                let exempt = if name == "cudaGraphInstantiate" { "CUDA_VERSION < 12000" } else { "false" };
                let parameters = hook.parameters;
                source += &format!(
                    "static_assert({exempt} || std::is_same_v<decltype({declared_as}), {result}({parameters})>, \"{name}\");\n"
                );
                unchecked.remove(name);
            }
        }
        compile(&include, "-fsyntax-only", &source);
    }
    assert_eq!(unchecked, BTreeSet::new(), "no header declares these");
}

#[test]
#[cfg_attr(lacks = "video-headers", ignore = "needs libffmpeg-nvenc-dev")]
fn video_parameters_are_those_of_nvidias_headers() {
    let mut source = "#include <cstddef>\n#include <type_traits>\n#include <dynlink_cuda.h>\n#include <dynlink_nvcuvid.h>\n#include <nvEncodeAPI.h>\nusing List = NV_ENCODE_API_FUNCTION_LIST;\n".to_owned();
    for hook in HOOKS.iter().filter(|hook| hook.is_video()) {
        let (name, parameters) = (hook.name.to_str().unwrap(), hook.parameters);
        let (declared, result) = match name.as_bytes()[0] {
            b'c' => (format!("t{name}*"), "CUresult"),
            b'N' => (format!("decltype(&{name})"), "NVENCSTATUS"),
            _ => (format!("decltype(List::{name})"), "NVENCSTATUS"),
        };
        source +=
            &format!("static_assert(std::is_same_v<{declared}, {result}(*)({parameters})>, \"{name}\");\n");
    }
    for (word, name) in crate::hooks::cuda::video::ENCODER_FUNCTIONS {
        assert!(super::find(name).is_some());
        let name = str::from_utf8(name).unwrap();
        source += &format!("static_assert(offsetof(List, {name}) == 8 * {word});\n");
    }
    source += "static_assert(offsetof(NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS, device) == 8);\n";
    source += "static_assert(NV_ENC_ERR_OUT_OF_MEMORY == 10);\n";
    compile(Path::new("/usr/include/ffnvcodec"), "-fsyntax-only", &source);
}

/// Whether it is a driver call with one of those words in its name. `Reset` is no word of `Resettable`.
fn sounds_like_an_ending(name: &str) -> bool {
    let has = |word: &str| name.split(word).skip(1).any(|rest| !rest.starts_with(char::is_lowercase));
    name.strip_prefix("cu").is_some_and(|rest| rest.starts_with(char::is_uppercase))
        && ENDING_WORDS.split_whitespace().any(has)
}

#[test]
#[cfg_attr(lacks = "cuda-headers", ignore = "needs GPULEAK_CUDA_HEADERS (scripts/cuda-headers)")]
fn every_call_that_ends_something_is_hooked_or_has_a_reason() {
    let folders = header_folders();
    let mut unhooked: BTreeSet<_> = folders.iter().flat_map(|include| identifiers(include)).collect();
    unhooked.retain(|name| sounds_like_an_ending(name) && super::find(name.as_bytes()).is_none());
    let listed: BTreeSet<_> =
        UNHOOKED.iter().flat_map(|(names, _)| names.split_whitespace()).map(str::to_owned).collect();
    assert_eq!(&unhooked - &listed, BTreeSet::new(), "hook these, or give the reason in unhooked.rs");
    assert_eq!(&listed - &unhooked, BTreeSet::new(), "these are hooked, or in no header");
}

#[test]
fn roles_are_found_by_name() {
    use crate::hooks::cuda::hook::Role::*;
    let hook = &HOOKS[super::find(b"cuMemAllocPitch_v2").unwrap()];
    assert_eq!(
        [Out, Pitch, Bytes, Height, Stream].map(|role| hook.position(role)),
        [Some(0), Some(1), Some(2), Some(3), None]
    );
}
