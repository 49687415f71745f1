//! What a trace holds, who can read it, and where it is written.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::process::Command;

use gpuleak_tests::{Program, finish, groups, shim};

const SECRET: &str = "hunter22";
/// It copies a variable into each kind of memory, and loses some of that.
const KEEPER: &str = r#"
#include "case.h"
#include <sys/mman.h>
char global[256], *held;
FRAME char *fill(char *place) {
  for (int i = 0; i < 256; i += 8) memcpy(place + i, getenv("PASSWORD") ?: "--------", 8);
  USE(place);
  return place;
}
int main(void) {
  char local[256];
  fill(global), fill(local), fill(malloc(256)), free(fill(malloc(256)));
  held = realloc(fill(malloc(256)), 5000);
  fill(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mark("filled");
  puts("done");
}"#;

fn keeper() -> Program {
    Program::from_text("keeper.c", KEEPER)
}

/// Runs `program` preloaded, in the process of a shell that has run `setup`.
fn after(setup: &str, program: &Program) -> Command {
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(format!("{setup} && LD_PRELOAD=$0 exec \"$1\"")).arg(shim()).arg(program.path());
    shell.current_dir(program.folder());
    shell
}

#[test]
fn a_trace_is_private_and_holds_no_data() {
    let program = keeper();
    let traced = gpuleak_tests::Traced::record(after("umask 0", &program).env("PASSWORD", SECRET));
    assert!(!groups(&traced.json(), "lost").is_empty());
    let [file] = &traced.files()[..] else { panic!("not one trace: {:?}", traced.ended) };
    assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
    let bytes = fs::read(file).unwrap();
    let holds = |text: &str| bytes.windows(text.len()).any(|window| window == text.as_bytes());
    assert_eq!(["filled", SECRET, "PASSWORD", "PATH="].map(holds), [true, false, false, false]);
}

#[test]
fn a_link_in_place_of_a_trace_is_not_followed() {
    let program = keeper();
    let name = format!("out/{}.$$", program.path().file_name().unwrap().display());
    let setup = format!(
        "mkdir out && echo mine >kept && ln -s ../kept {name}.0.gpuleak && ln -s ../new {name}.1.gpuleak"
    );
    let ended = finish(after(&setup, &program).env("GPULEAK_OUT", "out"));
    assert!(ended.status.success(), "{ended:?}");
    assert_eq!(fs::read_to_string(program.folder().join("kept")).unwrap(), "mine\n");
    assert!(!program.folder().join("new").exists());
    let mut entries = fs::read_dir(program.folder().join("out")).unwrap();
    assert!(entries.any(|entry| entry.unwrap().path().to_string_lossy().ends_with(".2.gpuleak")));
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn a_strangers_link_to_a_folder_is_not_followed() {
    let program = keeper();
    let [shared, target] = ["shared", "target"].map(|name| program.folder().join(name));
    [&shared, &target].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
    fs::set_permissions(&shared, Permissions::from_mode(0o1777)).unwrap();
    ["mine", "theirs"].into_iter().for_each(|name| symlink(&target, shared.join(name)).unwrap());
    lchown(shared.join("theirs"), Some(65534), None).unwrap();
    for folder in ["shared/theirs", "shared/theirs/", "shared/theirs/below"] {
        for (mut command, status) in [(program.preloaded(), 0), (program.under(&["check"]), 3)] {
            let ended = finish(command.env("GPULEAK_OUT", folder));
            assert_eq!((ended.status.code(), ended.stdout.as_str()), (Some(status), "done\n"), "{ended:?}");
            assert!(ended.stderr.contains("another user's link"), "{ended:?}");
            assert_eq!(fs::read_dir(&target).unwrap().count(), 0, "{folder}");
        }
    }
    finish(program.preloaded().env("GPULEAK_OUT", "shared/mine"));
    assert_eq!(fs::read_dir(&target).unwrap().count(), 1);
}
