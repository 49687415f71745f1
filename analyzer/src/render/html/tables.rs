//! The summary, and the tables of pools, devices and processes.

use std::cmp::Reverse;

use gpuleak_format::Source;

use super::markup::{Text, bar, cells, each, hint, more, preformatted, table};
use crate::render::Input;
use crate::render::text::{Part, excerpt, excerpt_lines, merged_pools, pool_figures, summary_rows};
use crate::render::words::{amount, moment, shorten, size, size_if_known};
use crate::report::{Amount, Device, Ended, Process, Report, memory_name};
use crate::util::total::saturating_sum;

const POOLS: usize = 50;
const DEVICES: usize = 64;
const PROCESSES: usize = 64;
const COMMAND_LENGTH: usize = 300;

pub fn summary(report: &Report) -> String {
    if report.processes.is_empty() {
        return String::new();
    }
    let rows = summary_rows(report);
    let body = each(&rows[1..], |row| {
        let (verdict, meaning) = (&row[0], meaning(&row[0]));
        let head =
            format!("<span class=\"badge {verdict}\">{verdict}</span> <span class=\"hint\">{meaning}</span>");
        format!("<tr><th scope=\"row\">{head}</th>{}</tr>\n", cells(&row[1..]))
    });
    let heads = ["Verdict"].into_iter().chain(rows[0][1..].iter().map(String::as_str));
    table("figures", heads, &body)
        + &hint("What was outstanding, and in how many blocks. Handles are counted.")
}

fn meaning(verdict: &str) -> &'static str {
    match verdict {
        "lost" => "A leak: nothing points to it",
        "indirect" => "A leak: only lost blocks point to it",
        "growing" => "A leak: referenced, but it keeps rising",
        "pool" => "Kept for reuse",
        "runtime" => "One-time memory of a library or the driver",
        "reachable" => "Referenced and level",
        "unknown" => "Not checked for pointers",
        "suppressed" => "A leak that a rule matches",
        _ => "",
    }
}

pub fn pools(input: &Input) -> String {
    let (pools, shown) = (merged_pools(input.report), input.limit(POOLS));
    let cards = each(pools.iter().take(shown), |(pool, processes)| {
        let used = pool.in_use.unwrap_or(0);
        let parts = [("used", used), ("cached", pool.reserved.saturating_sub(used))];
        let details = excerpt_lines(input.report, Part::PoolDetails(pool, processes));
        format!(
            "<div class=\"card pool-card\"><h3>{} <span class=\"kind\">{}</span></h3>{}<p> {}</p>{}</div>\n",
            Text(&pool.name),
            memory_name(pool.memory),
            bar(pool.peak_reserved.max(used), &parts),
            Text(&pool_figures(input.report, pool, processes)),
            each(&details, |line| hint(line.text.trim())),
        )
    });
    cards + &more(pools.len(), shown)
}

pub fn devices(input: &Input) -> String {
    let processes = &input.report.processes;
    let mut devices: Vec<_> = processes
        .iter()
        .flat_map(|process| process.devices.iter().map(move |device| (process, device)))
        .collect();
    if devices.is_empty() {
        return String::new();
    }
    let shown = input.limit(DEVICES);
    if devices.len() > shown {
        devices.sort_by_key(|(_, device)| Reverse(device.used));
    }
    let rows = each(devices.iter().take(shown), |(process, device)| device_row(process, device));
    let heads = ["GPU", "Used", "Traced", "Driver", "contexts", "code", "handles", "rounding", "Unexplained"];
    let mut markup = table("figures devices", heads, &rows) + &more(devices.len(), shown);
    markup +=
        &hint("Used is the figure that nvidia-smi shows. It is the sum of traced, driver and unexplained.");
    if devices.iter().any(|(_, device)| device.source == Source::Driver) {
        markup += &hint("* For the whole card, so other processes' memory counts as unexplained.");
    }
    if devices.iter().any(|(_, device)| device.unexplained().is_some_and(|bytes| bytes < 0)) {
        markup += &hint(
            "A negative remainder: the driver's share is measured on the whole card, where other processes can disturb it.",
        );
    }
    markup
}

fn device_row(process: &Process, device: &Device) -> String {
    let share = device.share;
    let figures = [
        device.used,
        device.traced,
        device.driver(),
        share.contexts,
        share.code,
        share.handles,
        share.rounding,
    ];
    let mut figures = figures.map(size_if_known).to_vec();
    if device.source == Source::Driver {
        figures[0] += "*";
    }
    let unexplained = device.unexplained();
    let sign = if unexplained.is_some_and(i64::is_negative) { "-" } else { "" };
    figures.push(format!("{sign}{}", size_if_known(unexplained.map(i64::unsigned_abs))));
    let parts = [
        ("traced", device.traced.unwrap_or(0)),
        ("driver", device.driver().unwrap_or(0)),
        ("unexplained", unexplained.map_or(0, |bytes| bytes.max(0).unsigned_abs())),
    ];
    let about = [device.model.clone(), device.total.map(size), Some(process.label())];
    format!(
        "<tr><th scope=\"row\">GPU {} <span class=\"hint\">{}</span>{}</th>{}</tr>\n",
        device.ordinal,
        Text(&about.into_iter().flatten().collect::<Vec<_>>().join(", ")),
        bar(saturating_sum(parts.map(|(_, bytes)| bytes)), &parts),
        cells(&figures),
    )
}

pub fn processes(input: &Input) -> String {
    if input.report.processes.is_empty() {
        return String::new();
    }
    let (processes, shown) = (by_interest(input.report), input.limit(PROCESSES));
    let rows = each(processes.iter().take(shown), |process| {
        let ended = match process.ended {
            Ended::Exit { status } => format!("exit {status}"),
            Ended::Signal { number } => format!("signal {number}"),
            ended => ended.name().into(),
        };
        let checked = match (process.checked, process.checked_at) {
            (true, _) => "at exit".into(),
            (_, Some(time)) => format!("at {}", moment(time)),
            _ => "no".into(),
        };
        format!(
            "<tr><th scope=\"row\">{} <code class=\"hint\">{}</code></th>{}</tr>\n",
            Text(&process.label()),
            Text(&shorten(&process.command.join(" "), COMMAND_LENGTH)),
            cells(&[amount(leaked(process)), moment(process.timeline.end), ended, checked]),
        )
    });
    table("figures", ["Process", "Leaked", "Ran for", "Ended", "Checked"], &rows)
        + &more(processes.len(), shown)
        + &preformatted(&excerpt(input.report, Part::Resident))
}

/// Those that leak most, then those that hold most.
pub fn by_interest(report: &Report) -> Vec<&Process> {
    let mut processes: Vec<&Process> = report.processes.iter().collect();
    processes.sort_by_cached_key(|process| {
        let held = saturating_sum(process.groups.iter().map(|group| group.weight()));
        Reverse((process.ended != Ended::Exec, leaked(process).magnitude(), held))
    });
    processes
}

fn leaked(process: &Process) -> Amount {
    Amount::of(process.groups.iter().filter(|group| group.verdict.is_leak()))
}
