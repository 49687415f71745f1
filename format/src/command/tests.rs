extern crate std;

use std::string::String;
use std::vec::Vec;

use super::Outline;

/// In both, a space parts words and `~` is a space within one. Only what is under `/opt` is a file.
fn kept(command: &str) -> String {
    let line = command.replace(' ', "\0").replace('~', " ") + "\0";
    let bytes: Vec<u8> = Outline::of(line.as_bytes(), |path| path.starts_with(b"/opt/")).bytes().collect();
    String::from_utf8(bytes).unwrap().replace(' ', "~").replace('\0', " ").trim_end().into()
}

#[test]
fn an_interpreter_keeps_its_script_or_module() {
    for (command, expected) in [
        ("python train.py --key SECRET", "python train.py"),
        ("/usr/bin/python3.13t -uB -W error -X SECRET -Wignore a.py SECRET", "/usr/bin/python3.13t a.py"),
        ("python3 -m vllm.entrypoints.api SECRET", "python3 -m vllm.entrypoints.api"),
        ("python3 -mpip SECRET", "python3 -m pip"),
        ("python3 -Im pip SECRET", "python3 -m pip"),
        ("python3 -uX dev -Impip -c SECRET", "python3 -m pip"),
        ("python3 -Wm -- /opt/my~job.py SECRET", "python3 -- /opt/my~job.py"),
        ("python3 /venv/bin/torchrun --rdzv-id SECRET a.py", "python3 /venv/bin/torchrun"),
        ("/bin/bash -euo pipefail --norc ./ci.sh -c SECRET", "/bin/bash ./ci.sh"),
        ("perl5.36.0 -w -I lib -Ilib -MKey=SECRET -pi.bak a.pl SECRET", "perl5.36.0 a.pl"),
        ("ruby -r json -W0 -Ilib a.rb SECRET", "ruby a.rb"),
        ("node --max-old-space-size=64 -r SECRET --title=SECRET a.js SECRET", "node a.js"),
        ("java -Dkey=SECRET -Xmx1g -jar app.jar SECRET", "java -jar app.jar"),
        ("java -cp SECRET --add-opens=SECRET org.Main SECRET", "java org.Main"),
        ("php -d key=SECRET -f a.php SECRET", "php -f a.php"),
        ("awk -v key=SECRET -f a.awk SECRET", "awk -f a.awk"),
    ] {
        assert_eq!(kept(command), expected);
        assert_eq!(kept(expected), expected);
    }
}

#[test]
fn code_and_whatever_is_unknown_are_arguments() {
    for command in [
        "./app --api-key=SECRET SECRET",
        "env KEY=SECRET python a.py",
        "timeout 5 app SECRET",
        "mpirun -x KEY=SECRET app",
        "sha256sum SECRET",
        "python3-config SECRET",
        "python -c SECRET SECRET",
        "python -cSECRET SECRET",
        "python -uc SECRET",
        "python - SECRET",
        "python -- - SECRET",
        "python --unknown SECRET a.py",
        "python -W",
        "python -m",
        "sh -c SECRET SECRET",
        "sh -ec SECRET",
        "sh -c -e -- SECRET",
        "bash -o pipefail -c SECRET",
        "bash -oc pipefail SECRET",
        "bash +c SECRET",
        "bash -s SECRET",
        "perl -e SECRET SECRET",
        "perl -lane SECRET",
        "perl -Mstrict -E SECRET",
        "ruby -we SECRET",
        "node -e SECRET",
        "node -p SECRET",
        "node --eval=SECRET SECRET",
        "java @options SECRET",
        "php -r SECRET",
        "php -- SECRET",
        "python a.py~--key~SECRET",
        "lua -e SECRET",
        "julia -e SECRET",
        "Rscript -e SECRET",
        "awk SECRET",
        "awk -F : -- SECRET",
        "",
    ] {
        assert_eq!(kept(command), command.split(' ').next().unwrap(), "{command}");
    }
}

#[test]
fn a_title_is_cut_and_a_path_is_not() {
    assert_eq!(kept("server:~worker~--url~db://SECRET/x"), "server:");
    assert_eq!(kept("python~-c SECRET"), "python");
    assert_eq!(kept("app[key=SECRET]"), "app[key");
    assert_eq!(kept("/opt/my~tools/lr=3/python a.py SECRET"), "/opt/my~tools/lr=3/python a.py");
}
