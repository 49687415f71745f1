//! Which files are found, and which are refused.

use gpuleak_analyzer::symbolize::{Detail, ModuleFile, Options, Symbolizer};

use super::program::{BUILD_ID, Program, assert_problem, record, symbolizer};

const SPLIT: &str = "objcopy --only-keep-debug app symbols; strip app";

fn engine(flags: &str, then: &str) -> Program {
    Program::build(&format!("g++ -g -O2 {flags} \"$SRC/engine.cc\" -o app\n{then}"))
}

fn with_debug_dir(program: &Program, name: &str) -> Symbolizer {
    Symbolizer::new(Options { debug_dirs: vec![program.path(name)], ..Options::default() })
}

fn file_by_build_id(folder: &str) -> String {
    let (head, tail) = BUILD_ID.split_at(2);
    format!("mkdir -p {folder}/.build-id/{head}; mv symbols {folder}/.build-id/{head}/{tail}.debug")
}

#[track_caller]
fn assert_refused(program: &Program, words: &str) {
    let symbolizer = symbolizer();
    assert_eq!(program.names(&symbolizer, "method", Detail::Lines), "?");
    assert_problem(&symbolizer, words);
}

#[test]
fn a_debug_file_is_found_by_build_id_even_without_the_binary() {
    let program = engine("$ID", &format!("{SPLIT}; {}", file_by_build_id("debug")));
    assert_eq!(program.names(&symbolizer(), "method", Detail::Lines), "?");
    program.assert_engine(&with_debug_dir(&program, "debug"));
    for (change, words) in [(r#"gcc -g "$SRC/plain.c" -o app"#, "build ID differs"), ("rm app", "is missing")]
    {
        program.shell(change);
        let symbolizer = with_debug_dir(&program, "debug");
        program.assert_engine(&symbolizer);
        assert_problem(&symbolizer, words);
        assert_problem(&symbolizer, "its names come from");
    }
}

#[test]
fn a_debug_file_of_another_build_is_refused() {
    let other =
        r#"strip app; g++ -g -O2 -Wl,--build-id=0x1234 "$SRC/engine.cc" -o symbols; cp symbols app.debug"#;
    let program = engine("$ID", &format!("{other}; {}", file_by_build_id("debug")));
    assert_eq!(program.names(&with_debug_dir(&program, "debug"), "method", Detail::Lines), "?");
}

#[test]
fn a_debuglink_is_followed_while_its_crc_holds() {
    let program = engine("-Wl,--build-id=none", &format!("{SPLIT}; objcopy --add-gnu-debuglink=symbols app"));
    program.assert_engine(&symbolizer());
    program.shell("mkdir .debug; mv symbols .debug");
    program.assert_engine(&symbolizer());
    program.shell("echo >> .debug/symbols");
    assert_eq!(program.names(&symbolizer(), "method", Detail::Lines), "?");
}

#[test]
fn a_sysroot_stands_in_for_the_traced_machine() {
    let program = engine("$ID", &format!("{SPLIT}; {}", file_by_build_id("root/usr/lib/debug")));
    program.shell(r#"mkdir -p "root$PWD"; mv app "root$PWD"; gcc "$SRC/plain.c" -o app"#);
    let symbolizer = Symbolizer::new(Options { sysroot: Some(program.path("root")), ..Options::default() });
    program.assert_engine(&symbolizer);
    assert_eq!(symbolizer.problems(), [""; 0]);
}

#[test]
fn a_copy_in_a_debug_folder_stands_in_for_the_binary() {
    let program = engine("$ID", "");
    program.shell("mkdir kept; mv app kept");
    let symbolizer = with_debug_dir(&program, "kept");
    program.assert_engine(&symbolizer);
    assert_eq!(symbolizer.problems(), [""; 0]);
}

#[test]
#[cfg_attr(lacks = "xz", ignore = "needs xz")]
fn mini_debug_info_adds_to_the_exports() {
    let program = Program::build(&format!(
        r#"gcc -rdynamic "$SRC/plain.c" -o app; {SPLIT}
        objcopy -S --keep-symbol=hidden symbols; xz symbols
        objcopy --add-section .gnu_debugdata=symbols.xz app"#
    ));
    for tag in ["hidden", "exported"] {
        assert_eq!(program.names(&symbolizer(), tag, Detail::Names), tag);
    }
}

#[test]
#[cfg_attr(lacks = "dwz", ignore = "needs dwz")]
fn a_dwz_supplement_is_read() {
    for form in ["", "--dwarf-5"] {
        let program = engine("", &format!("cp app twin; dwz {form} -m common -M common app twin"));
        program.assert_engine(&symbolizer());
        program.shell("rm common");
        let symbolizer = symbolizer();
        assert_eq!(program.names(&symbolizer, "method", Detail::Lines), "app::Engine::load");
        assert_problem(&symbolizer, "needs the debug file common");
    }
}

#[test]
fn split_dwarf_is_read_from_dwo_files() {
    for version in [4, 5] {
        let program = engine(&format!("-gdwarf-{version} -gsplit-dwarf"), "");
        program.assert_engine(&symbolizer());
        program.shell(r#"mv app kept; g++ -g -O0 -gsplit-dwarf "$SRC/engine.cc" -o app; mv kept app"#);
        let symbolizer = symbolizer();
        assert_eq!(program.names(&symbolizer, "inlined", Detail::Lines), "app::Engine::load");
        assert_problem(&symbolizer, ".dwo, which is missing or from another build");
    }
}

#[test]
#[cfg_attr(lacks = "dwp", ignore = "needs dwp")]
fn split_dwarf_is_read_from_a_package() {
    engine("-gdwarf-4 -gsplit-dwarf", "dwp -o app.dwp *.dwo; rm *.dwo").assert_engine(&symbolizer());
}

#[test]
fn the_build_id_outranks_size_and_time() {
    let mut program = engine(&format!("-Wl,--build-id=0x{BUILD_ID}{BUILD_ID}"), "");
    program.module.build_id.truncate(32);
    program.shell("echo >> app; touch -d 2001-01-01 app");
    program.assert_engine(&symbolizer());
    program.module.build_id[0] ^= 1;
    assert_refused(&program, "build ID differs");
}

#[test]
fn without_a_build_id_size_and_time_must_match() {
    let mut program = engine("-Wl,--build-id=none", "");
    program.assert_engine(&symbolizer());
    program.shell("touch -d 2001-01-01 app");
    assert_refused(&program, "size or time differs");
    program.module = record(&program.path("app"));
    program.shell("echo >> app; touch -d 2001-01-01 app");
    assert_refused(&program, "size or time differs");
}

#[test]
fn what_is_no_elf_file_is_refused_with_the_cause() {
    let program = engine("", "");
    for (command, words) in [
        ("true", "is missing"),
        ("mkfifo app app.debug", "not a regular file"),
        ("ln -s /dev/zero app", "not a regular file"),
        ("mkdir app", "not a regular file"),
        ("touch app", "not a 64-bit little-endian ELF file"),
        ("echo text > app", "not a 64-bit little-endian ELF file"),
    ] {
        program.shell(&format!("rm -rf app; {command}"));
        assert_refused(&program, words);
    }
}

#[test]
fn the_vdso_is_no_problem() {
    let vdso =
        ModuleFile { path: "linux-vdso.so.1".into(), build_id: vec![7; 20], file_size: 0, file_time: 0 };
    let symbolizer = symbolizer();
    assert_eq!(symbolizer.resolve(&[(&vdso, 0x900)], Detail::Lines)[0][0].function, None);
    assert_eq!(symbolizer.problems(), [""; 0]);
}
