//! Real programs, hostile surroundings and damaged traces.

mod damage;
mod doctor;
mod faults;
mod installed;
mod launchers;
mod privacy;
mod processors;
mod real_programs;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Trial};

/// Why a test can't run here. A failure is a panic.
struct Skipped(String);
type Ran = Result<(), Skipped>;

fn trial(name: String, test: impl FnOnce() -> Ran + Send + 'static) -> Trial {
    Trial::ignorable_test(name, || {
        Ok(match test() {
            Ok(()) => Completion::Completed,
            Err(Skipped(why)) => Completion::ignored_with(format!("skipped: {why}")),
        })
    })
}

macro_rules! trials {
    ($($test:path),* $(,)?) => { vec![$(trial(stringify!($test).into(), $test)),*] };
}

/// SplitMix64, so that every run makes the same choices.
struct Seeded(u64);

impl Seeded {
    fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) as usize % end
    }
}

fn needs_root(purpose: &str) -> Ran {
    // SAFETY: `geteuid` takes nothing and can't fail.
    if unsafe { libc::geteuid() } == 0 { Ok(()) } else { Err(Skipped(format!("only root can {purpose}"))) }
}

fn main() -> ExitCode {
    let mut trials = trials![
        damage::real_traces_give_a_report_or_an_error,
        doctor::an_ordinary_program_can_be_traced,
        doctor::what_would_be_missed_is_named,
        doctor::a_script_is_judged_by_its_interpreter,
        doctor::a_setuid_program_is_refused,
        doctor::an_unwritable_folder_is_found,
        processors::the_first_x86_64_gets_right_stacks_and_a_wiped_one,
        faults::a_kill_loses_no_block,
        faults::a_full_disk,
        faults::a_file_size_limit,
        faults::an_address_space_limit,
        faults::an_unwritable_folder,
        installed::a_hundred_programs_run_as_they_do_alone,
        installed::a_script_loads_a_server_with_curl_and_watches_it_with_ps,
        launchers::open_mpi,
        launchers::mpich,
        launchers::torchrun,
        launchers::ranks_with_one_pid_and_host_name,
        privacy::a_trace_is_private_and_holds_no_data,
        privacy::a_link_in_place_of_a_trace_is_not_followed,
        privacy::a_strangers_link_to_a_folder_is_not_followed,
    ];
    trials.extend(
        real_programs::QUICK
            .map(|name| trial(format!("real_programs::{name}"), || real_programs::compare(name))),
    );
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
