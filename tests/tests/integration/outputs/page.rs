//! The HTML report in a browser.

use serde_json::json;

use super::browser::Browser;
use super::runs;

/// The height of a frame.
const ROW: u32 = 20;

fn row_of(browser: &mut Browser, function: &str) -> u32 {
    browser.focus("#flame-window");
    browser.press("Escape");
    let row = (0..20).find(|_| {
        let found = browser.text("#flame-status").starts_with(&format!("{function} "));
        browser.press("ArrowDown");
        found
    });
    browser.press("Escape");
    row.expect("the function is on the widest path")
}

fn picture(browser: &mut Browser, canvas: &str) -> serde_json::Value {
    browser.eval(&format!("document.querySelector('{canvas}').toDataURL()"))
}

#[test]
#[cfg_attr(lacks = "chromium", ignore = "needs Chromium")]
fn it_has_every_part_and_loads_nothing() {
    let written = runs::gpu();
    let mut browser = Browser::open(&written.path("html"));
    for (selector, words) in [
        ("h1", "2 leaks 8.0 MiB leaked"),
        ("#summary", "8.0 MiB in 2"),
        ("#findings .finding", "attend model.cu:6"),
        ("#findings mark", "cudaMalloc(&scores, 6 << 20)"),
        ("#failures", "the request is impossible"),
        ("#pools", "Cached for reuse"),
        ("#devices tbody", "526.0 MiB"),
        ("#processes tbody", "exit 0"),
        ("#timeline-status", "handle 1"),
    ] {
        let text = browser.text(selector);
        assert!(text.contains(words), "{selector}: {text}");
    }
    // The timeline ends at the summary's total, in which no byte is counted twice.
    let report = written.json("json");
    let groups = report["processes"][0]["groups"].as_array().unwrap().iter();
    let total: u64 = groups
        .filter(|group| group["memory"] == "device")
        .map(|group| group["bytes"].as_u64().unwrap())
        .sum();
    assert_eq!(
        browser.eval("data.timeline[0].kinds.find((kind) => kind.memory === 'device').points.at(-1)[1]"),
        total
    );

    let light = picture(&mut browser, "#flame-canvas");
    let background = "getComputedStyle(document.body).backgroundColor";
    let before = browser.eval(background);
    browser.call(
        "Emulation.setEmulatedMedia",
        json!({ "features": [{ "name": "prefers-color-scheme", "value": "dark" }] }),
    );
    browser.eval("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))");
    assert!(browser.eval(background) != before && picture(&mut browser, "#flame-canvas") != light);
    browser.click("#theme", 0.5, 10);
    assert_eq!(browser.eval(background), before);

    assert_eq!(browser.complaints(), [&json!(null); 0]);
    let policy = browser.eval("document.querySelector('meta[http-equiv]').content");
    assert!(policy.as_str().unwrap().starts_with("default-src 'none';"));
    assert_eq!(browser.eval("fetch('data:,x').then(() => 'loaded', () => 'refused')"), "refused");
}

#[test]
#[cfg_attr(lacks = "chromium", ignore = "needs Chromium")]
fn the_flame_graph_zooms_and_searches() {
    let mut browser = Browser::open(&runs::gpu().path("html"));
    let y = row_of(&mut browser, "attend") * ROW + ROW / 2;
    // `embed` has the last quarter of the width, and after the zoom all of it.
    browser.click("#flame-canvas", 0.9, y);
    assert!(browser.text("#flame-status").starts_with("embed · 2.0 MiB in 1 object, 25.0%"));
    browser.click("#flame-canvas", 0.1, y + ROW);
    assert!(browser.text("#flame-status").starts_with("cudaMalloc (model.cu:7) ·"));
    browser.click("#flame-reset", 0.5, 10);
    browser.click("#flame-canvas", 0.1, y);
    assert!(browser.text("#flame-status").starts_with("attend · 6.0 MiB"));
    browser.click("#flame-reset", 0.5, 10);

    let plain = picture(&mut browser, "#flame-canvas");
    browser.focus("#flame-search");
    browser.fill("EMB");
    assert_eq!(browser.text("#flame-matches"), "Found 1 frame with 2.0 MiB, 25.0%");
    assert!(picture(&mut browser, "#flame-canvas") != plain);
    browser.fill("load");
    assert_eq!(browser.text("#flame-matches"), "No match in what is shown");
    browser.choose("#flame-verdict", "reachable");
    browser.choose("#flame-memory", "device");
    assert_eq!(browser.text("#flame-matches"), "Found 1 frame with 64.0 MiB, 100.0%");
    assert_eq!(browser.complaints(), [&json!(null); 0]);
}

#[test]
#[cfg_attr(lacks = "chromium", ignore = "needs Chromium")]
fn it_works_by_keyboard() {
    let mut browser = Browser::open(&runs::gpu().path("html"));
    browser.press("/");
    browser.fill("attend");
    browser.press("Enter");
    assert!(browser.text("#flame-status").starts_with("attend ·"));
    browser.focus("#flame-window");
    for (key, frame) in
        [("ArrowRight", "embed"), ("ArrowUp", "main"), ("ArrowDown", "embed"), ("Escape", "all")]
    {
        browser.press(key);
        assert!(browser.text("#flame-status").starts_with(frame), "{key}: {}", browser.text("#flame-status"));
    }
    browser.focus("#timeline-canvas");
    browser.press("Shift+ArrowRight");
    let reading = browser.text("#timeline-status");
    assert!(reading.contains("“loaded”") && reading.contains("device 64.0 MiB"), "{reading}");
    browser.press("Shift+ArrowRight");
    let reading = browser.text("#timeline-status");
    assert!(reading.contains("“pooled”") && reading.contains("unused in pools"), "{reading}");
    assert_eq!(browser.complaints(), [&json!(null); 0]);
}

#[test]
#[cfg_attr(lacks = "chromium", ignore = "needs Chromium")]
fn it_holds_100_000_stacks() {
    let written = runs::many(&["html"]);
    assert!(std::fs::metadata(written.path("html")).unwrap().len() < 10_000_000);
    let mut browser = Browser::open(&written.path("html"));
    assert!(browser.eval("document.querySelectorAll('*').length").as_u64().unwrap() < 100_000);
    assert!(browser.text("#flame-status").starts_with("all · 1.1 MiB in 131,073 objects"));
    assert!(browser.text("#findings").contains("from 2 callers"));
    assert!(browser.text("#flame").contains("end early"));
    browser.focus("#flame-search");
    browser.fill("left");
    assert!(browser.text("#flame-matches").contains("128.0 KiB"), "{}", browser.text("#flame-matches"));
    assert_eq!(browser.complaints(), [&json!(null); 0]);
}

#[test]
#[cfg_attr(lacks = "chromium", ignore = "needs Chromium")]
fn it_filters_many_findings() {
    let written = runs::many_lines(600, &["html"]);
    let mut browser = Browser::open(&written.path("html"));
    assert!(browser.text("#findings").contains("more (--all shows them)"));
    browser.focus("#findings .filter");
    browser.fill("lines.cc:250");
    assert_eq!(browser.eval("document.querySelectorAll('#findings .finding:not([hidden])').length"), 1);
    assert_eq!(browser.complaints(), [&json!(null); 0]);
}
