//! What is said of an address, for each way to build a program.

use gpuleak_analyzer::symbolize::{Detail, Symbol};

use super::program::{Program, symbolizer};

fn assert_engine_built_with(flags: &str) -> Program {
    let program = Program::build(&format!(r#"g++ -g {flags} "$SRC/engine.cc" -o app"#));
    let symbolizer = symbolizer();
    program.assert_engine(&symbolizer);
    assert_eq!(symbolizer.problems(), [""; 0]);
    program
}

#[test]
fn unoptimized_dwarf_4_without_pie() {
    assert_engine_built_with("-O0 -gdwarf-4 -fno-pie -no-pie");
}

#[test]
fn optimized_dwarf_5_with_clones() {
    let symbols = assert_engine_built_with("-O2 -gdwarf-5 -fpie -pie").shell("nm app");
    assert!(symbols.contains(".cold") && symbols.contains(".constprop"), "{symbols}");
}

#[test]
fn link_time_optimization() {
    assert_engine_built_with("-O2 -flto");
}

#[test]
fn compressed_sections() {
    let program = assert_engine_built_with("-O2 -gz=zlib");
    program.shell("objcopy --decompress-debug-sections app; objcopy --compress-debug-sections=zlib-gnu app");
    program.assert_engine(&symbolizer());
}

#[test]
#[cfg_attr(lacks = "zstd", ignore = "needs an objcopy with zstd: binutils 2.40 or later")]
fn sections_compressed_with_zstd() {
    let program = assert_engine_built_with("-O2 -gz=zlib");
    program.shell("objcopy --decompress-debug-sections app; objcopy --compress-debug-sections=zstd app");
    program.assert_engine(&symbolizer());
}

#[test]
fn dwarf_names_functions_as_the_symbol_table_does() {
    let program = Program::build(r#"g++ -g -O2 "$SRC/engine.cc" -o app"#);
    let all = || {
        let (symbolizer, mut tags) = (symbolizer(), Vec::from_iter(program.probes.keys()));
        tags.sort();
        Vec::from_iter(tags.iter().map(|tag| program.names(&symbolizer, tag, Detail::Lines)))
    };
    let with_symbols = all();
    program.shell("strip --keep-section='.debug*' app");
    assert_eq!(program.names(&symbolizer(), "method", Detail::Names), "?");
    assert_eq!(all(), with_symbols);
}

#[test]
fn rust_in_both_manglings() {
    for (flags, method) in [("", "Store"), ("-C symbol-mangling-version=v0", "<store::Store>::reserve")] {
        let program = Program::build(&format!(r#"rustc -g -O {flags} "$SRC/store.rs" -o app"#));
        let symbolizer = symbolizer();
        let names = program.names(&symbolizer, "inlined", Detail::Lines);
        assert!(names.contains(method) && names.ends_with("::reserve < store::fill"), "{names}");
        assert_eq!(program.names(&symbolizer, "inlined", Detail::Names), "store::fill");
        program.assert_line(&symbolizer, "inlined", "store.rs");
    }
}

#[test]
fn the_public_alias_is_preferred() {
    let program = Program::build(r#"gcc -g -O1 "$SRC/plain.c" -o app"#);
    for detail in [Detail::Names, Detail::Lines] {
        assert_eq!(program.names(&symbolizer(), "alias", detail), "copy");
    }
}

#[test]
fn a_stripped_function_does_not_take_its_neighbours_name() {
    let program = Program::build(r#"gcc -O0 -rdynamic -s "$SRC/plain.c" -o app"#);
    let symbolizer = symbolizer();
    assert!(program.address("exported") < program.address("hidden"));
    assert_eq!(program.names(&symbolizer, "exported", Detail::Lines), "exported");
    assert_eq!(program.frames(&symbolizer, "hidden", Detail::Lines), [Symbol::default()]);
    assert_eq!(symbolizer.problems(), [""; 0]);
}

#[test]
fn a_function_that_the_linker_dropped_describes_nothing() {
    let program = Program::build(
        r#"echo 'void dropped(void) { __asm__(".skip 100000"); }' > dropped.c
        gcc -g -c -ffunction-sections dropped.c
        gcc -Wl,--gc-sections dropped.o "$SRC/plain.c" -o app"#,
    );
    let frames = program.frames(&symbolizer(), "hidden", Detail::Lines);
    assert_eq!(frames, [Symbol { function: Some("hidden".into()), file: None, line: None }]);
}

#[test]
fn answers_keep_the_order_of_the_requests() {
    let plain = Program::build(r#"gcc "$SRC/plain.c" -o app"#);
    let engine = Program::build(r#"g++ "$SRC/engine.cc" -o app"#);
    let requests = [
        (&plain.module, plain.address("hidden")),
        (&engine.module, engine.address("method")),
        (&plain.module, u64::MAX),
        (&plain.module.clone(), plain.address("exported")),
    ];
    let answers = symbolizer().resolve(&requests.repeat(1000), Detail::Names);
    let names: Vec<_> = answers.iter().map(|frames| frames[0].function.as_deref()).collect();
    assert_eq!(names, [Some("hidden"), Some("app::Engine::load"), None, Some("exported")].repeat(1000));
}

#[test]
fn variables_and_mangled_names() {
    let program = Program::build(r#"g++ -O1 "$SRC/engine.cc" -o app"#);
    let symbolizer = symbolizer();
    let variable = |tag| symbolizer.variable(&program.module, program.address(tag));
    assert_eq!(variable("variable"), Some(("app::table".into(), 24)));
    assert_eq!(variable("local-variable"), Some(("app::Engine::load::calls".into(), 4)));
    assert_eq!(variable("method"), None);
    let mangled = symbolizer.mangled_name(&program.module, program.address("method"));
    assert_eq!(mangled.as_deref(), Some("_ZNK3app6Engine4loadEiPKc"));
}

#[test]
fn a_stripped_function_is_found_by_its_string() {
    let program = Program::build(r#"gcc -O2 -fpie -pie -s "$SRC/plain.c" -o app"#);
    let symbolizer = symbolizer();
    let found = symbolizer.functions_mentioning(&program.module, "Extending the arena");
    assert_eq!(found.len(), 1);
    for (tag, (address, _)) in &program.probes {
        assert_eq!(found[0].contains(address), tag == "refill", "{tag}");
    }
    for text in ["the arena by", "Shrinking", ""] {
        assert!(symbolizer.functions_mentioning(&program.module, text).is_empty(), "{text}");
    }
}
