//! Names, paths and labels stay text.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use gpuleak_tests::Program;
use serde_json::json;

use super::browser::Browser;
use super::readers::{flame_graph, output, pprof, xpath};
use super::runs::{FORMATS, Written};

const BYTES: &[u8] = b"</script><img src=x>]]>&\"'|\\|;```[a](b){0}\n\r\t\x1b[2J\xff\xef\xbf\xbf 7";
const SHOWN: &str = "</script><img src=x>]]>&\"'|\\|;```[a](b){0}\\n\\r\\t\\u{1b}[2J\u{fffd}\u{ffff} 7";

/// They are the name of a function, a source file, a pool and a mark, and an argument.
pub fn run() -> Written {
    let stand_in = "X".repeat(BYTES.len());
    let text = format!(
        r#"#include "case.h"
char chunk[4096];
FRAME void wipe() {{ char stack[8192] = {{0}}; USE(stack); }}
#line 1 "/{stand_in}.c"
FRAME void {stand_in}() {{ USE(malloc(77)); }}
int main() {{
  IF_TRACED("gpuleak_pool_reserve", void (*)(const char *, void *, size_t), "{stand_in}", chunk, sizeof chunk);
  mark("{stand_in}");
  {stand_in}();
  wipe();
}}"#
    );
    let program = Program::from_text("hostile.c", &text);
    // No compiler takes such a name, so it goes into the finished file.
    let mut file = std::fs::read(program.path()).unwrap();
    while let Some(start) = file.windows(BYTES.len()).position(|bytes| bytes == stand_in.as_bytes()) {
        file[start..][..BYTES.len()].copy_from_slice(BYTES);
    }
    let patched = program.folder().join("patched");
    std::fs::write(&patched, file).unwrap();
    // A file that this process writes may still be open in another thread's child, and then can't be run.
    output(Command::new("cp").arg(patched).arg(program.path()));
    let written = Written::by(&FORMATS, |write| {
        let mut check = program.under(&[&["check", "--arguments"], write].concat());
        check.arg(OsStr::from_bytes(BYTES)).arg("@@scripts@@");
        check
    });
    assert_eq!(written.status(), 1, "{:?}", written.ended);
    written
}

#[test]
fn no_format_has_a_control_character() {
    let written = run();
    for format in ["junit", "sarif", "markdown", "folded", "html"] {
        assert!(!written.text(format).contains(|each: char| each.is_control() && each != '\n'), "{format}");
    }
}

#[test]
#[cfg_attr(lacks = "xmllint", ignore = "needs xmllint")]
fn junit_reads_back() {
    let file = run();
    let shown = SHOWN.replace('\u{ffff}', "\\u{ffff}");
    let text = xpath("string(//failure)", &file.path("junit"));
    assert!(text.contains(&format!(" {shown} /{shown}.c:1\n")), "{text}");
    assert_eq!(xpath("count(//*)", &file.path("junit")), "5");
}

#[test]
fn sarif_reads_back() {
    let result = run().results().remove(0);
    let place = &result["locations"][0];
    assert_eq!(place["logicalLocations"][0]["name"], SHOWN);
    let uri = place["physicalLocation"]["artifactLocation"]["uri"].as_str().unwrap();
    assert!(uri.starts_with("file:///%3C/script%3E%3Cimg%20src") && uri.contains("%0A%0D%09%1B"), "{uri}");
    let message = result["message"]["text"].as_str().unwrap();
    assert!(message.contains("\\[a\\](b){{0}}"), "{message}");
}

#[test]
#[cfg_attr(lacks = "cmark", ignore = "needs cmark-gfm")]
fn markdown_renders_as_text() {
    let written = run();
    let mut render = Command::new("cmark-gfm");
    let html =
        output(render.args(["--unsafe", "-e", "table", "-e", "autolink"]).arg(written.path("markdown")));
    let escaped =
        SHOWN.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;");
    assert!(!["<img", "</script", "<a "].iter().any(|markup| html.contains(markup)), "{html}");
    for place in [
        format!("<td><code>{escaped} "),
        format!("{escaped} @@scripts@@ (pid "),
        format!(" {escaped} /{escaped}.c:1\n"),
        format!("  {escaped}: 4.0 KiB"),
    ] {
        assert!(html.contains(&place), "no {place} in {html}");
    }
}

#[test]
#[cfg_attr(lacks = "flamegraph", ignore = "needs flamegraph.pl")]
fn folded_reads_back() {
    let written = run();
    let name = SHOWN.replace(';', ":").replace(" 7", "_7");
    let folded = written.text("folded");
    assert!(folded.lines().count() == 1 && folded.ends_with(&format!(";main;{name} 77\n")), "{folded}");
    assert!(flame_graph(&written.path("folded")).contains("all (77 samples"));
}

#[test]
#[cfg_attr(lacks = "go", ignore = "needs Go")]
fn pprof_reads_back() {
    let written = run();
    assert!(pprof(&["-top"], &written.path("pprof")).contains(&format!("  {SHOWN}\n")));
}

#[test]
#[cfg_attr(lacks = "chromium", ignore = "needs Chromium")]
fn the_page_shows_text() {
    let mut browser = Browser::open(&run().path("html"));
    browser.focus("#timeline-canvas");
    browser.press("End");
    browser.focus("#flame-search");
    browser.fill("<img");
    browser.press("Enter");
    for selector in [
        "header code",
        ".stack .focus",
        ".stack .focus small",
        "#pools h3",
        "#processes code",
        "#timeline-status",
        "#flame-status",
    ] {
        let text = browser.text(selector);
        assert!(text.contains(SHOWN), "{selector}: {text}");
    }
    assert!(browser.text("header code").contains("@@scripts@@"));
    assert_eq!(browser.eval("[document.images.length, document.scripts.length]"), json!([0, 2]));
    assert_eq!(browser.complaints(), [&json!(null); 0]);
}

#[test]
fn only_source_files_are_quoted() {
    let leak =
        |(number, file)| format!("#line 1 \"{file}\"\nFRAME void leak{number}() {{ USE(malloc(9)); }}\n");
    let leaks: String =
        ["real.c", "private.key", "link.c", "pipe.c", "absent.c"].into_iter().enumerate().map(leak).collect();
    let main =
        "int main() { leak0(); leak1(); leak2(); leak3(); leak4(); char stack[8192] = {0}; USE(stack); }";
    let program = Program::from_text("quotes.c", &format!("#include \"case.h\"\n{leaks}{main}"));
    let files =
        "echo '// </mark>' > real.c; echo hunter2 > private.key; ln -s private.key link.c; mkfifo pipe.c";
    output(Command::new("sh").args(["-ec", files]).current_dir(program.folder()));
    let page = Written::check(&program, &[], None).text("html");
    assert!(page.contains("private.key:1") && page.contains("pipe.c:1") && !page.contains("hunter2"));
    assert!(page.contains("<mark data-line=\"1\">// &lt;/mark&gt;</mark>"));
}
