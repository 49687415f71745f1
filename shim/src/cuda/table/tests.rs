use super::HOOKS;
use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;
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

/// `GPULEAK_CUDA_HEADERS` lists the include folders of CUDA 11, 12 and 13, as `scripts/cuda-headers` prints them.
#[test]
fn parameters_are_those_of_nvidias_headers() {
    let Some(folders) = std::env::var_os("GPULEAK_CUDA_HEADERS") else {
        // Straight to stderr, since the harness hides what a passing test prints.
        return writeln!(std::io::stderr(), "skipped: GPULEAK_CUDA_HEADERS is not set; see docs/testing.md")
            .unwrap();
    };
    let mut unchecked: BTreeSet<_> = HOOKS.iter().map(|hook| hook.name.to_str().unwrap()).collect();
    for include in std::env::split_paths(&folders) {
        let text = compile(&include, "-E", HEADERS);
        let declared: BTreeSet<_> =
            text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').collect();
        let mut source = HEADERS.to_owned();
        for hook in &HOOKS {
            let name = hook.name.to_str().unwrap();
            // The runtime's header declares a per-thread variant only by renaming the plain one.
            let declared_as = if hook.is_runtime() { name.trim_end_matches("_ptsz") } else { name };
            if declared.contains(declared_as) {
                let result = if hook.is_runtime() { "cudaError_t" } else { "CUresult" };
                let excused = if name == "cudaGraphInstantiate" { "CUDA_VERSION < 12000" } else { "false" };
                let parameters = hook.parameters;
                source += &format!(
                    "static_assert({excused} || std::is_same_v<decltype({declared_as}), {result}({parameters})>, \"{name}\");\n"
                );
                unchecked.remove(name);
            }
        }
        compile(&include, "-fsyntax-only", &source);
    }
    assert_eq!(unchecked, BTreeSet::new(), "no header declares these");
}

#[test]
fn roles_are_found_by_name() {
    use crate::cuda::hook::Role::*;
    let hook = &HOOKS[super::find(b"cuMemAllocPitch_v2").unwrap()];
    assert_eq!(
        [Out, Pitch, Bytes, Height, Stream].map(|role| hook.position(role)),
        [Some(0), Some(1), Some(2), Some(3), None]
    );
}
