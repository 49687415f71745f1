//! Writes the macros that make a test of a function for each interpreter: `TEST_PYTHON`, and the
//! versions in `pythons.txt`, each at `$TEST_PYTHONS/VERSION/bin/python`.

use crate::probe;

const VERSIONS: &str = include_str!("../pythons.txt");

/// `on_each_python!` passes the interpreter's path, and `on_each_libpython!` that of its library too.
pub fn macros() -> String {
    let listed = VERSIONS.lines().filter(|line| !line.starts_with('#'));
    let listed = listed.map(|line| {
        let (version, flag) = line.split_once(' ').unwrap_or((line, ""));
        (version, format!("$TEST_PYTHONS/{version}/bin/python"), flag == "shared")
    });
    let (mut plain, mut embedded) = (String::new(), String::new());
    for (version, command, shared) in [("3", "$TEST_PYTHON".into(), true)].into_iter().chain(listed) {
        let ask =
            |expression| probe(&format!(r#""{command}" -c "import sys, sysconfig; print({expression})""#));
        // `python3` may be a script that starts the real one, and would be traced too.
        let python = ask("sys.executable");
        let library = ask("'{LIBDIR}/libpython{LDVERSION}.so.1.0'.format(**sysconfig.get_config_vars())");
        let library = library.filter(|path| std::path::Path::new(path).exists());
        let name = format!("python{}", version.replace('.', "_"));
        let need = format!("Python {version} at {command}");
        plain += &module(&name, &[&python], &need);
        if shared {
            embedded +=
                &module(&format!("lib{name}"), &[&python, &library], &format!("the libpython of {need}"));
        }
    }
    [("on_each_python", plain), ("on_each_libpython", embedded)]
        .map(|(name, modules)| {
            format!("macro_rules! {name} {{ ($($test:ident),* $(,)?) => {{ {modules} }} }}\n")
        })
        .concat()
}

fn module(name: &str, paths: &[&Option<String>], need: &str) -> String {
    let found = paths.iter().all(|path| path.is_some());
    let ignore = if found { String::new() } else { format!("#[ignore = \"needs {need}\"]") };
    let arguments: Vec<_> = paths.iter().map(|path| format!("{:?}", path.as_deref().unwrap_or(""))).collect();
    format!("mod {name} {{ $(#[test] {ignore} fn $test() {{ super::$test({}) }})* }}\n", arguments.join(", "))
}
