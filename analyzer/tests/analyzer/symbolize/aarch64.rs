//! A library for aarch64 reads the same on either processor.

use std::ops::Range;

use gpuleak_analyzer::symbolize::{Detail, ModuleFile};
use tempfile::TempDir;

use super::program::{record, shell, symbolizer};

struct Library(TempDir);

impl Library {
    /// `full.so`, and `stripped.so` from it.
    fn build(flags: &str) -> Library {
        let library = Library(TempDir::new().unwrap());
        library.shell(&format!(
            r#"aarch64-linux-gnu-gcc -g -shared -fPIC -mbranch-protection=standard {flags} "$SRC/arena.c" -o full.so
            aarch64-linux-gnu-strip full.so -o stripped.so"#
        ));
        library
    }

    fn shell(&self, script: &str) -> String {
        shell(self.0.path(), script)
    }

    fn module(&self, name: &str) -> ModuleFile {
        record(&self.0.path().join(name))
    }

    fn symbol(&self, name: &str) -> Range<u64> {
        let line = self.shell(&format!("aarch64-linux-gnu-nm -S full.so | grep ' {name}$'"));
        let numbers = Vec::from_iter(line.split(' ').take(2).map(hex));
        numbers[0]..numbers[0] + numbers[1]
    }
}

fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim(), 16).unwrap()
}

#[test]
#[cfg_attr(lacks = "aarch64", ignore = "needs aarch64-linux-gnu-gcc")]
fn calls_and_variables_have_names_among_the_mapping_symbols() {
    let library = Library::build("-O2");
    library.shell("aarch64-linux-gnu-nm --special-syms full.so | grep -F ' $x'");
    let (module, symbolizer) = (library.module("full.so"), symbolizer());
    let call =
        hex(&library.shell("aarch64-linux-gnu-objdump -d full.so | grep 'bl.*<refill>' | cut -d: -f1"));
    let return_address = call + 4;
    let frame = &symbolizer.resolve(&[(&module, return_address - 1)], Detail::Lines)[0][0];
    assert_eq!((frame.function.as_deref(), frame.line), (Some("evaluate"), Some(19)));
    assert_eq!(symbolizer.mangled_name(&module, library.symbol("refill").start).as_deref(), Some("refill"));
    assert_eq!(symbolizer.variable(&module, library.symbol("table").start), Some(("table".into(), 0)));
    assert_eq!(symbolizer.problems(), [""; 0]);
}

#[test]
#[cfg_attr(lacks = "aarch64", ignore = "needs aarch64-linux-gnu-gcc")]
fn a_stripped_function_is_found_by_its_string() {
    for flags in ["-O0", "-O2", "-O2 -mcmodel=tiny"] {
        let library = Library::build(flags);
        let found = |text| symbolizer().functions_mentioning(&library.module("stripped.so"), text);
        assert_eq!(*found("Extending the arena"), [library.symbol("refill")], "{flags}");
        assert!(found("the arena by").is_empty(), "{flags}");
    }
}

#[test]
#[cfg_attr(lacks = "aarch64", ignore = "needs aarch64-linux-gnu-gcc")]
fn an_exported_function_comes_with_its_cold_part() {
    let parts =
        |library: &Library| symbolizer().exported_function(&library.module("stripped.so"), "evaluate");
    let split = Library::build("-O2 -freorder-blocks-and-partition");
    assert_eq!(parts(&split), [split.symbol("evaluate.cold"), split.symbol("evaluate")]);
    let whole = Library::build("-O2 -fno-reorder-blocks-and-partition");
    assert_eq!(parts(&whole), [whole.symbol("evaluate")]);
}
