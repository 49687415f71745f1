"""Reads a program's cases from its header comments."""

import copy
import re
import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path

from .outcome import Wrong

SUFFIXES = (".c", ".cc", ".cu", ".go", ".py")
DIRECTIVE = re.compile(r"^(?://|#) ([a-z]+(?:-[a-z]+)*):(?: (.*))?$")
PYTHONS = Path(__file__).resolve().parent.parent / "pythons.txt"
VARIABLE = re.compile(r"[A-Z_]\w*=")


@dataclass
class Case:
    source: Path
    words: list[str] = field(default_factory=list)
    build: str = ""
    library: str | None = None
    prepare: list[str] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)
    expected: list[str] = field(default_factory=list)
    expected_on_double: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    findings: int | None = None
    status: int = 0
    result: str | None = None
    json: bool = True
    pythons: list[str | None] = field(default_factory=lambda: [None])
    """Versions, or `None` for the default interpreter. `parse` gives a case for each."""

    @property
    def label(self) -> str:
        versions = [f"(Python {version})" for version in self.pythons if version]
        return " ".join([f"{self.source.parent.name}/{self.source.name}", *self.words, *versions])

    @property
    def arguments(self) -> list[str]:
        return [word for word in self.words if not VARIABLE.match(word)]

    @property
    def variables(self) -> dict[str, str]:
        return dict(word.split("=", 1) for word in self.words if VARIABLE.match(word))


def parse(source: Path) -> list[Case]:
    """Lines above the first `run:` apply to every case, and the others to the case they stand under."""
    common = Case(source)
    cases: list[Case] = []
    for line in source.read_text().splitlines():
        if not line.startswith("#" if source.suffix == ".py" else "//"):
            break
        if not (match := DIRECTIVE.match(line)):
            continue
        key, text = match[1], (match[2] or "").strip()
        if key == "run":
            cases.append(copy.deepcopy(common))
            cases[-1].words = shlex.split(text)
        else:
            apply(cases[-1] if cases else common, key, text)
    return [replace(case, pythons=[python]) for case in cases or [common] for python in case.pythons]


def listed_pythons() -> list[str]:
    return [line.split()[0] for line in PYTHONS.read_text().splitlines() if not line.startswith("#")]


def apply(case: Case, key: str, text: str) -> None:
    match key:
        case "build":
            case.build += f" {text}"
        case "library":
            case.library = f"{case.library or ''} {text}"
        case "prepare":
            case.prepare.append(text)
        case "needs":
            case.needs += text.split()
        case "pythons" if text == "all":
            case.pythons = [None, *listed_pythons()]
        case "pythons" if text and set(text.split()) <= set(listed_pythons()):
            case.pythons = [*text.split()]
        case "expect":
            case.expected.append(text)
        case "expect-on-double":
            case.expected_on_double.append(text)
        case "text":
            case.text.append(text)
        case "findings" if text.isdigit():
            case.findings = int(text)
        case "status" if text.isdigit():
            case.status = int(text)
        case "result" if text in ("clean", "leaks", "inconclusive"):
            case.result = text
        case "json" if text == "no":
            case.json = False
        case _:
            raise Wrong(f"{case.source.name} has a header line that means nothing: `{key}: {text}`")
