//! JUnit XML: a test for each leak and failed call, and one for the run as a whole.

use std::io::{self, Write};
use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::Input;
use super::decision::{peaks_over_budget, reason};
use super::entry::{Entry, entries, stable_names};
use super::text::{Part, excerpt};
use super::words::{count, printable};
use crate::gate::{Effect, Status};

const CASES: usize = 1000;

pub fn write(input: &Input, out: &mut dyn Write) -> io::Result<()> {
    let Input { report, decision, .. } = *input;
    let entries = entries(report, decision);
    let (shown, rest) = entries.split_at(input.limit(CASES).min(entries.len()));
    let mut suite = TestSuite::new("gpuleak");
    suite.add_test_cases(shown.iter().zip(stable_names(shown)).map(|(entry, name)| of_entry(entry, &name)));
    if let Some(first) = rest.first() {
        let message = format!("{} (--all lists them)", count(rest.len() as u64, "more result"));
        suite.add_test_case(case("gpuleak", "the other results", status(first, &message, &message)));
    }
    let peaks = peaks_over_budget(decision, report);
    if !peaks.is_empty() {
        suite.add_test_case(case(
            "gpuleak",
            "the peak",
            unsuccessful(NonSuccessKind::Failure, "peak", &peaks),
        ));
    }
    if let Some(failed) = &decision.failed {
        suite.add_test_case(case(
            "gpuleak",
            "the program",
            error("program-failed", std::slice::from_ref(failed)),
        ));
    }
    if !decision.doubts.is_empty() {
        suite.add_test_case(case("gpuleak", "the check for leaks", error("inconclusive", &decision.doubts)));
    } else if decision.status == Status::Passed {
        suite.add_test_case(case("gpuleak", "the check for leaks", TestCaseStatus::success()));
    }
    let parts = [
        Part::Headline(decision),
        Part::Held(decision),
        Part::Peaks,
        Part::Pools,
        Part::Devices,
        Part::Notes,
    ]
    .map(|part| excerpt(report, part));
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    suite.set_system_out(xml(&parts.join("\n\n")));
    let longest = report.processes.iter().map(|process| process.timeline.end).max();
    suite.set_time(Duration::from_nanos(longest.unwrap_or(0)));

    let mut document = quick_junit::Report::new("gpuleak");
    document.add_test_suite(suite);
    // Jenkins's schema allows no `skipped` on the outer element, and the crate always writes one.
    let text = document.to_string().map_err(io::Error::other)?;
    out.write_all(text.replacen(&format!(" skipped=\"{}\"", document.skipped), "", 1).as_bytes())
}

fn of_entry(entry: &Entry, name: &str) -> TestCase {
    case(&format!("gpuleak.{}", entry.rule()), name, status(entry, &entry.title(), &entry.text()))
}

fn status(entry: &Entry, message: &str, text: &str) -> TestCaseStatus {
    let (mut status, message) = match entry.effect {
        Effect::Fails => (TestCaseStatus::non_success(NonSuccessKind::Failure), message.into()),
        Effect::Allowed(why) => (TestCaseStatus::skipped(), format!("Allowed ({}). {message}", reason(why))),
    };
    status.set_type(entry.rule()).set_message(xml(&message)).set_description(xml(text));
    status
}

fn error(kind: &str, lines: &[String]) -> TestCaseStatus {
    unsuccessful(NonSuccessKind::Error, kind, lines)
}

/// `lines` is not empty.
fn unsuccessful(how: NonSuccessKind, kind: &str, lines: &[String]) -> TestCaseStatus {
    let lines: Vec<_> = lines.iter().map(|line| printable(line)).collect();
    let mut status = TestCaseStatus::non_success(how);
    status
        .set_type(kind)
        .set_message(xml(&format!("{kind}: {}", lines[0])))
        .set_description(xml(&lines.join("\n")));
    status
}

fn case(class: &str, name: &str, status: TestCaseStatus) -> TestCase {
    let mut case = TestCase::new(xml(name), status);
    case.set_classname(class).set_time(Duration::ZERO);
    case
}

/// For printable lines. XML has no way to write these two characters, and the crate drops tabs.
fn xml(text: &str) -> String {
    text.replace('\u{fffe}', "\\u{fffe}").replace('\u{ffff}', "\\u{ffff}").replace('\t', "    ")
}
