//! `--sysroot` and `--debug-dir`.

use gpuleak_tests::Program;

use super::{LOSER, Scratch, losers};

#[test]
fn a_sysroot_stands_for_the_machine_with_its_absolute_links() {
    let (scratch, program) = (Scratch::new(), Program::from_text("loser.c", LOSER));
    scratch.record(&program, "out", &[]);
    let before = scratch.json("out");
    let script =
        r#"mkdir -p "root${APP%/*}" root/store; cp "$APP" root/store/app; ln -s /store/app "root$APP""#;
    scratch.shell(script, &program);
    drop(program);
    assert_eq!(losers(&scratch.json("out")), ["?"]);
    assert_eq!(scratch.json("--sysroot root out"), before);
    scratch.succeed("pack --sysroot root out -o named.pack");
    assert_eq!(scratch.json("named.pack"), before);
    scratch.succeed("pack out -o nameless.pack");
    assert_eq!(scratch.json("--sysroot root nameless.pack"), before);
}

#[test]
fn debug_folders_serve_traces_and_the_pack_of_a_stripped_program() {
    let (scratch, program) = (Scratch::new(), Program::from_text("loser.c", LOSER));
    let script = r#"mkdir empty debug; objcopy --only-keep-debug "$APP" "debug/${APP##*/}.debug"
        cp "$APP" copy; strip copy; mv copy "$APP""#;
    scratch.shell(script, &program);
    scratch.record(&program, "out", &[]);
    scratch.succeed("pack out -o run.pack");
    let named = scratch.json("--debug-dir empty --debug-dir debug out");
    assert_eq!(losers(&named), ["inlined"]);
    drop(program);
    assert_eq!(losers(&scratch.json("run.pack")), ["?"]);
    assert_eq!(scratch.json("--debug-dir debug run.pack"), named);
}

#[test]
fn a_folder_that_is_not_there_is_an_error() {
    let scratch = Scratch::new();
    std::fs::write(scratch.path().join("file"), "").unwrap();
    for command in ["report out", "check out", "diff a b", "baseline out", "suppress out", "pack out -o p"] {
        scratch.refuse(&format!("{command} --sysroot typo"), "--sysroot typo: no such folder");
        scratch
            .refuse(&format!("{command} --debug-dir . --debug-dir file"), "--debug-dir file: not a folder");
    }
}
