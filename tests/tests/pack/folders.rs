//! `--sysroot` and `--debug-dir`.

use gpuleak_tests::Program;

use crate::{Desk, LOSER, losers};

#[test]
fn a_sysroot_stands_for_the_machine_with_its_absolute_links() {
    let (desk, program) = (Desk::new(), Program::from_text("loser.c", LOSER));
    desk.record(&program, "out", &[]);
    let before = desk.json("out");
    let script =
        r#"mkdir -p "root${APP%/*}" root/store; cp "$APP" root/store/app; ln -s /store/app "root$APP""#;
    desk.shell(script, &program);
    drop(program);
    assert_eq!(losers(&desk.json("out")), ["?"]);
    assert_eq!(desk.json("--sysroot root out"), before);
    desk.succeed("pack --sysroot root out -o named.pack");
    assert_eq!(desk.json("named.pack"), before);
    desk.succeed("pack out -o nameless.pack");
    assert_eq!(desk.json("--sysroot root nameless.pack"), before);
}

#[test]
fn debug_folders_serve_traces_and_the_pack_of_a_stripped_program() {
    let (desk, program) = (Desk::new(), Program::from_text("loser.c", LOSER));
    let script = r#"mkdir empty debug; objcopy --only-keep-debug "$APP" "debug/${APP##*/}.debug"
        cp "$APP" copy; strip copy; mv copy "$APP""#;
    desk.shell(script, &program);
    desk.record(&program, "out", &[]);
    desk.succeed("pack out -o run.pack");
    let named = desk.json("--debug-dir empty --debug-dir debug out");
    assert_eq!(losers(&named), ["inlined"]);
    drop(program);
    assert_eq!(losers(&desk.json("run.pack")), ["?"]);
    assert_eq!(desk.json("--debug-dir debug run.pack"), named);
}

#[test]
fn a_folder_that_is_not_there_is_an_error() {
    let desk = Desk::new();
    std::fs::write(desk.path().join("file"), "").unwrap();
    for command in ["report out", "check out", "diff a b", "baseline out", "suppress out", "pack out -o p"] {
        desk.refuse(&format!("{command} --sysroot typo"), "--sysroot typo: no such folder");
        desk.refuse(&format!("{command} --debug-dir . --debug-dir file"), "--debug-dir file: not a folder");
    }
}
