//! Each format of the report, from real runs, in the programs that read it.

mod browser;
mod gate;
mod hostile;
mod page;
mod profiles;
mod readers;
mod runs;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Trial};

/// Why a test can't run here. A failure is a panic.
struct Skipped(String);
type Ran<T = ()> = Result<T, Skipped>;

macro_rules! trials {
    ($($test:path),* $(,)?) => { vec![$(Trial::ignorable_test(stringify!($test), || Ok(completion($test())))),*] };
}

fn completion(ran: Ran) -> Completion {
    ran.map_or_else(
        |Skipped(why)| Completion::ignored_with(format!("skipped: {why}")),
        |()| Completion::Completed,
    )
}

fn main() -> ExitCode {
    let trials = trials![
        gate::every_format_agrees_with_the_status,
        gate::the_files_follow_the_policy,
        gate::nothing_traced_is_no_pass,
        gate::a_rebuild_keeps_names_and_fingerprints,
        gate::a_bad_destination_stops_the_run_before_it_starts,
        gate::a_file_that_fails_is_no_pass_and_spares_the_others,
        gate::ranks_are_named,
        gate::many_leaks_stay_within_the_readers_limits,
        gate::sarif_meets_its_schema,
        gate::junit_meets_its_schema,
        profiles::pprof_has_the_reports_totals,
        profiles::pprof_is_not_written_to_a_terminal,
        profiles::folded_stacks_make_a_flame_graph,
        hostile::no_format_has_a_control_character,
        hostile::junit_reads_back,
        hostile::sarif_reads_back,
        hostile::markdown_renders_as_text,
        hostile::pprof_and_folded_read_back,
        hostile::the_page_shows_text,
        hostile::only_source_files_are_quoted,
        page::it_has_every_part_and_loads_nothing,
        page::the_flame_graph_zooms_and_searches,
        page::it_works_by_keyboard,
        page::it_holds_100_000_stacks,
        page::it_filters_many_findings,
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
