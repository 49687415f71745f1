//! The executable on its own, as `cargo install` and pip leave it. `packages.rs` runs those.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use gpuleak_tests::{Ended, Program, finish, release, shim};
use tempfile::TempDir;

const LOSER: &str = "#include \"case.h\"\nint main() { for (int i = 0; i < 9; i++) USE(malloc(7)); }";

struct Machine(TempDir);

impl Machine {
    fn new() -> Machine {
        let machine = Machine(TempDir::new().unwrap());
        ["bin", "home", "tmp"].iter().for_each(|name| fs::create_dir(machine.path(name)).unwrap());
        // A copy made here could still be open in another test's child when it is run.
        let copy = finish(Command::new("cp").arg(release().join("gpuleak")).arg(machine.path("bin")));
        assert!(copy.status.success(), "{copy:?}");
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", self.path("home")).env("TMPDIR", self.path("tmp"));
        command.env("PATH", "/usr/bin:/bin").current_dir(self.path(""));
        command
    }

    fn gpuleak(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(self.path("bin/gpuleak"));
        command.args(arguments);
        command
    }

    fn library(&self) -> PathBuf {
        printed_path(finish(&mut self.gpuleak(&["lib-path"])))
    }
}

#[track_caller]
fn printed_path(ended: Ended) -> PathBuf {
    assert!(ended.status.success() && ended.stderr.is_empty(), "{ended:?}");
    ended.stdout.trim_end().into()
}

fn entries(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[test]
fn the_carried_library_finds_a_leak_and_its_analyzer() {
    let (machine, program) = (Machine::new(), Program::from_text("lose.c", LOSER));
    let checked = finish(machine.gpuleak(&["check", "--"]).arg(program.path()));
    assert_eq!(checked.status.code(), Some(1), "{checked:?}");
    let library = machine.library();
    assert!(library.starts_with(machine.path("home/.cache/gpuleak")));
    assert_eq!(library.parent().unwrap().metadata().unwrap().mode() & 0o777, 0o700);
    let preloaded =
        finish(machine.command(program.path()).env("LD_PRELOAD", library).env("GPULEAK_REPORT", "1"));
    assert!(preloaded.stderr.contains("\nLeak of "), "{preloaded:?}");
}

#[test]
fn starts_at_the_same_time_agree_and_a_damaged_copy_is_replaced() {
    let machine = Machine::new();
    let starts = [(); 12].map(|()| machine.gpuleak(&["lib-path"]).stdout(Stdio::piped()).spawn().unwrap());
    let printed = starts.map(|start| String::from_utf8(start.wait_with_output().unwrap().stdout).unwrap());
    let library = machine.library();
    assert!(printed.iter().all(|path| Path::new(path.trim_end()) == library), "{printed:?}");
    assert_eq!(entries(library.parent().unwrap()), 2);

    let (whole, inode) = (fs::read(&library).unwrap(), library.metadata().unwrap().ino());
    assert_eq!(machine.library().metadata().unwrap().ino(), inode);
    fs::remove_file(&library).unwrap();
    fs::write(&library, vec![0; whole.len()]).unwrap();
    assert!(fs::read(machine.library()).unwrap() == whole);
}

#[test]
fn a_home_that_will_not_do_is_passed_over() {
    let machine = Machine::new();
    let [file, spaced, open, linked] = ["file", "my home", "open", "linked"].map(|name| machine.path(name));
    fs::write(&file, "").unwrap();
    for folder in [&spaced, &open.join(".cache/gpuleak"), &linked.join(".cache"), &machine.path("bait")] {
        fs::create_dir_all(folder).unwrap();
    }
    fs::set_permissions(open.join(".cache/gpuleak"), fs::Permissions::from_mode(0o777)).unwrap();
    symlink(machine.path("bait"), linked.join(".cache/gpuleak")).unwrap();
    for home in [file, spaced, open, linked, machine.path("absent"), PathBuf::new()] {
        let library = printed_path(finish(machine.gpuleak(&["lib-path"]).env("HOME", &home)));
        assert!(library.starts_with(machine.path("tmp")) && library.is_file(), "{home:?}: {library:?}");
    }
    assert!(printed_path(finish(machine.gpuleak(&["lib-path"]).env_remove("HOME"))).is_file());
    assert!(entries(&machine.path("bait")) == 0 && !machine.path("absent").exists());
}

#[test]
fn a_limit_on_file_size_is_named() {
    let machine = Machine::new();
    let ended = finish(machine.command("sh").args(["-c", "ulimit -f 64; bin/gpuleak lib-path"]));
    assert!(ended.status.code() == Some(2) && ended.stderr.contains("ulimit -f"), "{ended:?}");
}

#[test]
#[cfg_attr(lacks = "namespaces", ignore = "needs permission to unshare")]
fn read_only_and_noexec_mounts_are_passed_over_or_named() {
    let machine = Machine::new();
    let with_mounts = |mounts: &str| {
        let script = format!(
            "m() {{ mount -t tmpfs -o $1 none $2 || exit 9; }}; exec 3<bin/gpuleak; {mounts}; /dev/fd/3 lib-path"
        );
        finish(machine.command("unshare").args(["--map-root-user", "--mount", "sh", "-c", &script]))
    };
    for options in ["ro", "noexec", "size=4k"] {
        assert!(printed_path(with_mounts(&format!("m {options} home"))).starts_with(machine.path("tmp")));
    }
    let refused = with_mounts("for each in home tmp /var/tmp /dev/shm /tmp; do m noexec $each; done");
    assert_eq!(refused.status.code(), Some(2), "{refused:?}");
    assert!(refused.stderr.contains("mounted noexec") && refused.stderr.contains("XDG_CACHE_HOME"));
}

#[test]
fn a_library_beside_it_wins_with_a_warning_if_it_is_stale() {
    let machine = Machine::new();
    let (beside, mut bytes) = (machine.path("bin/libgpuleak.so"), fs::read(shim()).unwrap());
    fs::write(&beside, &bytes).unwrap();
    assert_eq!(machine.library(), beside);

    let stamp = b"gpuleak-sources:";
    let at = bytes.windows(stamp.len()).position(|window| window == stamp).unwrap();
    bytes[at + stamp.len()] = b'-';
    fs::write(&beside, bytes).unwrap();
    let ended = finish(&mut machine.gpuleak(&["lib-path"]));
    assert_eq!(Path::new(ended.stdout.trim_end()), beside);
    assert!(ended.stderr.contains("is from another version"), "{ended:?}");
}
