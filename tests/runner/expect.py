"""Compares a JSON report with a case's `expect` lines."""

import json
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .header import Case
from .outcome import Wrong

Json = dict[str, Any]

LEAKS = {"lost", "indirect", "growing"}
VERDICTS = LEAKS | {"pool", "runtime", "reachable", "unknown", "suppressed"}
TABLES = {"groups", "pools", "failures", "devices", "peaks", "at_peak", "processes"}
SUMS = {"count", "bytes", "objects", "cost", "reserved", "peak_reserved", "in_use"}
SUMS |= {"used", "traced", "driver", "unexplained"}
CONDITION = re.compile(r"([\w.]+)(>=|<=|!?=|!?~)(.+)")
NUMBER = re.compile(r"(-?\d+)(KiB|MiB|GiB|TiB|%)?")
UNITS = {None: 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "TiB": 1 << 40}


@dataclass(frozen=True)
class Condition:
    key: str
    relation: str
    value: str

    @staticmethod
    def parse(word: str) -> "Condition":
        if not (match := CONDITION.fullmatch(word)):
            raise Wrong(f"not a condition: {word}")
        return Condition(*match.groups())

    @property
    def is_sum(self) -> bool:
        return self.key in SUMS and self.value not in ("*", "null")

    @property
    def opposite(self) -> "Condition | None":
        """What a negated condition denies."""
        return Condition(self.key, self.relation[1:], self.value) if self.relation[0] == "!" else None

    def holds_for(self, found: Any, used: int = 0) -> bool:
        if opposite := self.opposite:
            return not opposite.holds_for(found, used)
        return any(self.matches(found, wanted, used) for wanted in self.value.split("|"))

    def matches(self, found: Any, wanted: str, used: int) -> bool:
        number = NUMBER.fullmatch(wanted)
        if number and type(found) in (int, float):
            bound = int(number[1]) * (used / 100 if number[2] == "%" else UNITS[number[2]])
            return bool({">=": found >= bound, "<=": found <= bound}.get(self.relation, found == bound))
        text = found if isinstance(found, str) else json.dumps(found)
        if self.relation == "~":
            return wanted in text
        return self.relation == "=" and (found is not None if wanted == "*" else text == wanted)

    def selects(self, item: Json, source: Path) -> bool:
        if opposite := self.opposite:
            return not opposite.selects(item, source)
        *path, last = self.key.split(".")
        if last not in ("in", "at"):
            return any(self.holds_for(value) for value in lookup(item, [*path, last]))
        frames = [frame for frame in lookup(item, [*path, "frames"]) if frame]
        if last == "in":
            names = self.value.split("|")
            return any(name in (frame.get("function") or "") for frame in frames for name in names)
        place = (source.name, tagged_line(source, self.value))
        return any((Path(frame.get("file") or "").name, frame.get("line")) == place for frame in frames)


def lookup(value: Any, path: list[str]) -> list[Any]:
    """Every value at the end of `path`. A list on the way stands for each of its members."""
    if isinstance(value, list):
        return [found for member in value for found in lookup(member, path)]
    if not path:
        return [value]
    return lookup(value.get(path[0]) if isinstance(value, dict) else None, path[1:])


def tagged_line(source: Path, tag: str) -> int:
    lines = [n for n, text in enumerate(source.read_text().splitlines(), 1) if text.endswith(f"@{tag}")]
    if len(lines) != 1:
        raise Wrong(f"{len(lines)} lines of {source.name} end in @{tag}")
    return lines[0]


def table(report: Json, name: str) -> list[Json]:
    if name == "processes":
        return list(report["processes"])
    return [item for process in report["processes"] for item in process[name]]


def select(report: Json, subject: str, conditions: Iterable[Condition], source: Path) -> list[Json]:
    if subject in TABLES:
        items = table(report, subject)
    elif VERDICTS.issuperset(verdicts := subject.split("|")):
        items = [group for group in table(report, "groups") if group["verdict"] in verdicts]
    else:
        raise Wrong(f"neither a verdict nor a table: {subject}")
    for condition in conditions:
        items = [item for item in items if condition.selects(item, source)]
    return items


def check_line(report: Json, line: str, source: Path) -> list[Json]:
    """The items that `line` accounts for."""
    words = shlex.split(line)
    prefix = words.pop(0) if words[0] in ("no", "maybe") else None
    conditions = [Condition.parse(word) for word in words[1:]]
    items = select(report, words[0], (c for c in conditions if not c.is_sum), source)
    if prefix == "no" and items:
        raise Wrong(f"not so: {line}\n  {describe(items[0])}")
    if not items:
        if prefix is None:
            nearby = select(report, words[0] if words[0] in TABLES else "groups", [], source)
            for condition in (c for c in conditions if c.key in ("at", "in")):
                nearby = [item for item in nearby if condition.selects(item, source)]
            raise Wrong("\n  ".join([f"missed: {line}", *(f"has {describe(item)}" for item in nearby[:3])]))
        return []
    used = sum(item.get("used") or 0 for item in items)
    for condition in (c for c in conditions if c.is_sum):
        parts = [1 if condition.key == "count" else item.get(condition.key) for item in items]
        total = None if None in parts else sum(part or 0 for part in parts)
        if not condition.holds_for(total, used):
            raise Wrong(f"{condition.key} is {json.dumps(total)}: {line}\n  {describe(items[0])}")
    if words[0] == "devices":
        for device in items:
            shares = [device[share] for share in ("traced", "driver", "unexplained")]
            if None not in (device["used"], *shares) and sum(shares) != device["used"]:
                raise Wrong(f"the device table does not add up: {describe(device)}")
    return items


def describe(item: Json) -> str:
    facts = [f"{k}={v}" for k, v in item.items() if v is not None and not isinstance(v, list | dict)]
    frames = [
        f"{(frame.get('function') or Path(frame.get('module') or '?').name)[:40]}:{frame.get('line') or ''}"
        for frame in item.get("frames", [])[:6]
    ]
    return " ".join([*facts, " < ".join(frames)])[:600]


def compare(case: Case, report: Json, on_double: bool) -> None:
    """Raises `Wrong` with every difference, so that one run on a scarce machine shows them all."""
    if not report["processes"]:
        raise Wrong("no process was traced")
    for process in report["processes"]:
        peaks = process.setdefault("peaks", [])
        process["at_peak"] = [{**group, "peak": peak} for peak in peaks for group in peak["groups"]]
        for name in TABLES - {"processes"}:
            for item in process[name]:
                item["process"] = {key: value for key, value in process.items() if key not in TABLES}
    faults: list[str] = []
    explained: set[int] = set()
    for line in case.expected + (case.expected_on_double if on_double else []):
        try:
            explained.update(map(id, check_line(report, line, case.source)))
        except Wrong as wrong:
            faults.append(str(wrong))
    leaks = [group for group in table(report, "groups") if group["verdict"] in LEAKS]
    alarms = sorted((group for group in leaks if id(group) not in explained), key=lambda g: -g["bytes"])
    if alarms:
        faults.append("\n  ".join([f"{len(alarms)} unexpected leaks", *map(describe, alarms[:3])]))
    for failure in table(report, "failures"):
        if id(failure) not in explained:
            faults.append(f"unexpected failure: {describe(failure)}")
    result = case.result or ("leaks" if leaks else "inconclusive" if case.status > 128 else "clean")
    if report["result"] != result:
        faults.append(f"the result is {report['result']}, not {result}")
    if faults:
        raise Wrong("\n".join(faults))
