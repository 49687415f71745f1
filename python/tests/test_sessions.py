"""The module and the plugin in processes of their own, which start untraced."""

import json
import os
import re
import subprocess
import sys

import pytest

import gpuleak

TESTS = """
import ctypes

def test_leaks(leak_check):
    leak_check(lambda: ctypes.CDLL(None).malloc(64))

def test_is_clean(leak_check):
    leak_check(lambda: bytes(1000))
"""
GPULEAK = [sys.executable, "-m", "gpuleak"]
PYTEST = [sys.executable, "-m", "pytest"]


@pytest.fixture(autouse=True)
def untraced(monkeypatch, pytester):
    for name in ["LD_PRELOAD", "GPULEAK_RUN", "GPULEAK_OUT"]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", os.defpath)
    pytester.makepyfile(TESTS)


def test_the_fixture_never_passes_untraced(pytester):
    result = pytester.run(*PYTEST)
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(["*not traced*pytest --gpuleak*"])


@pytest.mark.parametrize(
    "command", [[*PYTEST, "--gpuleak"], [*GPULEAK, "run", "--", *PYTEST], [*PYTEST, "--gpuleak", "-n2"]]
)
def test_only_the_leaking_test_fails(pytester, command):
    if "-n2" in command:
        pytest.importorskip("xdist")
    result = pytester.run(*command)
    result.assert_outcomes(failed=1, passed=1)
    result.stdout.fnmatch_lines(["*_ test_leaks _*", "Leak of *", "*@ python <lambda> *.py:4"])


def test_the_option_works_from_the_ini_file(pytester):
    pytester.makeini("[pytest]\naddopts = --gpuleak")
    pytester.run(*PYTEST).assert_outcomes(failed=1, passed=1)


def test_the_fixture_never_passes_once_the_trace_is_gone(pytester):
    pytester.makepyfile(
        test_stopped="""
        import os, shutil

        def test_stopped(leak_check):
            shutil.rmtree(os.environ["GPULEAK_OUT"])
            leak_check(list)
        """
    )
    pytester.run(*PYTEST, "--gpuleak", "test_stopped.py").assert_outcomes(failed=1)


def test_a_check_never_passes_once_recording_has_stopped():
    script = [sys.executable, "-c", "import gpuleak; gpuleak.check(list)"]
    limited = ["sh", "-c", 'ulimit -f 256; exec "$@"', "sh", *script]
    ended = subprocess.run([*GPULEAK, "run", "--", *limited], capture_output=True, text=True, timeout=60)
    assert re.search("InconclusiveError: .*recording has stopped", ended.stderr)


def test_a_mark_reaches_the_trace_and_does_nothing_without_one():
    script = [sys.executable, "-c", "import gpuleak; gpuleak.mark('chaud é'); print(gpuleak.is_traced())"]
    assert subprocess.check_output(script) == b"False\n"
    assert subprocess.check_output([*GPULEAK, "run", "-o", "out", "--", *script]) == b"True\n"
    report = json.loads(subprocess.check_output([*GPULEAK, "report", "out", "--format", "json"]))
    assert [mark["label"] for mark in report["processes"][0]["marks"]] == ["chaud é"]


def test_the_header_is_the_command_s():
    with open(os.path.join(gpuleak.get_include(), "gpuleak.h"), "rb") as header:
        assert header.read() == subprocess.check_output([*GPULEAK, "header"])
