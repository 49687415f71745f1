//! `gpuleak top`

use std::error::Error;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use terminal_size::{Height, Width, terminal_size_of};

use super::output::{complain, wants_colour};
use crate::commands::config::Config;
use crate::launch::trace_folder;
use crate::live::screen::{Event, Screen};
use crate::live::watch::{Namer, Snapshot, Targets, Watch};
use crate::render::{TopView, brief};
use crate::symbolize::Symbolizer;
use crate::util::units::{count, duration, unseparated};

/// A program that was started just before may not have begun its trace.
const GRACE: Duration = Duration::from_secs(1);
const GRACE_STEP: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct Arguments {
    /// Traces or folders of them, or one process with its descendants [default: $GPULEAK_OUT, or gpuleak-out]
    #[arg(value_name = "PATH|PID")]
    paths: Vec<PathBuf>,
    /// The time between snapshots
    #[arg(short, long, value_name = "SECONDS", default_value = "1", value_parser = interval)]
    interval: Duration,
    /// End after this many snapshots
    #[arg(short = 'n', long, value_name = "N", value_parser = |text: &str| count(text, 1..=u64::MAX))]
    count: Option<u64>,
    /// Print one snapshot, after one interval
    #[arg(long, conflicts_with = "count")]
    once: bool,
    /// The configuration, for its pools [default: gpuleak.toml, if the working folder has one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

fn interval(text: &str) -> Result<Duration, String> {
    unseparated(text)?;
    let interval = duration(text).ok().filter(|interval| (0.01..=86400.0).contains(&interval.as_secs_f64()));
    interval.ok_or_else(|| "an interval is from 0.01 to 86400 seconds".into())
}

pub fn top(arguments: Arguments) -> u8 {
    let watched = start(&arguments).and_then(|watch| match show(watch, &arguments) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write to stdout: {error}").into())
        }
        _ => Ok(()),
    });
    watched.map_or_else(complain, |()| 0)
}

fn start(arguments: &Arguments) -> Result<Watch, Box<dyn Error>> {
    let knowledge = Config::find(arguments.config.as_deref())?.knowledge();
    let started = Instant::now();
    let keeps_waiting = || {
        sleep(GRACE_STEP);
        started.elapsed() < GRACE
    };
    let targets = match (&arguments.paths[..], pid(&arguments.paths)) {
        (_, Some(pid)) => loop {
            match Targets::of_process(pid) {
                Err(crate::live::Error::NotTraced) if keeps_waiting() => {}
                found => break found.map_err(|error| format!("process {pid}: {error}"))?,
            }
        },
        ([], _) => Targets::of_paths(vec![trace_folder(None)]),
        (paths, _) => Targets::of_paths(paths.into()),
    };
    let namer = Namer { knowledge, symbolizer: Symbolizer::new(Default::default()), describe: brief };
    let mut watch = Watch::new(targets, namer);
    while !watch.look() && keeps_waiting() {}
    match watch.unreadable.first() {
        Some(unreadable) if watch.is_empty() => Err(unreadable.to_string().into()),
        _ => Ok(watch),
    }
}

/// A number is a pid, unless a file has that name.
fn pid(paths: &[PathBuf]) -> Option<i32> {
    let [only] = paths else { return None };
    only.to_str()?.parse().ok().filter(|&pid| pid > 0 && !only.exists())
}

fn show(mut watch: Watch, arguments: &Arguments) -> io::Result<()> {
    let count = if arguments.once { Some(1) } else { arguments.count };
    let (started, mut goes_on) = (Instant::now(), watch.look());
    let is_screen = io::stdout().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
    let mut screen = (is_screen && goes_on && count != Some(1)).then(Screen::take);
    // A rate takes two readings, so the first counts as no snapshot.
    let (mut processes, mut taken) = (watch.refresh(!goes_on), 0);
    'watching: while goes_on && Some(taken) != count {
        let due = Instant::now() + arguments.interval;
        match &mut screen {
            Some(screen) => loop {
                screen.draw(&lines(&watch, &processes, started, true))?;
                match screen.wait(due) {
                    Event::Due => break,
                    Event::Redraw => {}
                    Event::Quit => break 'watching,
                }
            },
            None if taken == 0 => sleep(arguments.interval),
            None => {
                writeln!(io::stdout(), "{}\n", lines(&watch, &processes, started, false).join("\n"))?;
                sleep(arguments.interval);
            }
        }
        goes_on = watch.look();
        (processes, taken) = (watch.refresh(false), taken + 1);
    }
    // The last snapshot stays in sight.
    drop(screen);
    writeln!(io::stdout(), "{}", lines(&watch, &processes, started, false).join("\n"))
}

fn lines(watch: &Watch, processes: &[Snapshot], started: Instant, on_screen: bool) -> Vec<String> {
    let usual = io::stdout().is_terminal().then_some((Width(80), Height(24)));
    let size = terminal_size_of(io::stdout()).or(usual);
    let view = TopView {
        processes,
        problems: &watch.unreadable.iter().map(ToString::to_string).collect::<Vec<_>>(),
        seconds: started.elapsed().as_secs_f64(),
        width: size.map(|(Width(width), _)| width.into()),
        height: size.filter(|_| on_screen).map(|(_, Height(height))| height.into()),
        bold: on_screen && wants_colour(&io::stdout()),
    };
    view.lines()
}
