"""The report. A check whose prerequisite failed is a skip, so the first failure is the cause."""

import json
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from kayobe_kerbside.common.scrub import one_line
from kayobe_kerbside.problems import truncated_list
from kayobe_kerbside.report.catalog import CATALOG

FORMAT = 1
STATUSES = ("pass", "warn", "fail", "skip")
# A whole name, number or address, so that "compute" isn't found in "nova-compute".
_WORD = re.compile(r"\w+(?:(?:[.-]|::?)\w+)*")


class Verdict(NamedTuple):
    status: str
    summary: str
    fix: str = ""


def passed(summary: str) -> Verdict:
    return Verdict("pass", summary)


def warned(summary: str, fix: str) -> Verdict:
    return Verdict("warn", summary, fix)


def failed(summary: str, fix: str) -> Verdict:
    return Verdict("fail", summary, fix)


def skipped(summary: str, fix: str = "") -> Verdict:
    return Verdict("skip", summary, fix)


@dataclass(frozen=True)
class Check:
    id: str
    status: str
    host: str | None
    summary: str
    fix: str | None
    seconds: float


class Report:
    def __init__(self, progress: Callable[[Check], object] = lambda _: None) -> None:
        self.checks: list[Check] = []
        self._progress = progress
        # Id -> host -> why it can't be relied on there. Empty where it can.
        self._causes: dict[str, dict[str, str]] = defaultdict(dict)
        self._holds_somewhere: set[str] = set()
        self._deferred: list[Callable[[], object]] = []

    def defer(self, checks: Callable[[], object]) -> None:
        """Keeps their place in the report, and leaves them for a time of waiting."""
        self._deferred.append(checks)

    def catch_up(self) -> None:
        due, self._deferred = self._deferred, []
        for checks in due:
            checks()

    def cause(self, id: str, host: str = "") -> str:
        """Why this check can't run. A prerequisite of other hosts must have failed on them all."""
        for need in CATALOG[id].needs:
            causes = self._causes[need]
            if host in causes:
                if causes[host]:
                    return causes[host]
            elif causes and need not in self._holds_somewhere:
                return next(iter(causes.values()))
        return ""

    def run(
        self,
        id: str,
        judge: Callable[[], Verdict],
        host: str = "",
        *,
        about: str = "",
        seconds: float = 0,
        stops: bool = False,
    ) -> bool:
        """Runs a check. ``about`` is the host whose prerequisites count, if not the one to blame.

        With ``stops``, a skip of the check's own also skips those that need it.
        """
        self.catch_up()
        started, about = time.monotonic(), about or host
        cause = self.cause(id, about)
        verdict = skipped(f"Not run, because {cause}") if cause else judge()
        if verdict.status == "fail":
            cause = f"{id} failed" + (f" on {host}" if host else "")
        elif verdict.status == "skip" and stops:
            cause = cause or f"{id} was skipped"
        self._causes[id][about] = cause
        if not cause:
            self._holds_somewhere.add(id)
        check = Check(
            id=id,
            status=verdict.status,
            host=host or None,
            summary=one_line(verdict.summary, limit=400),
            fix=verdict.fix or None,
            seconds=round(seconds or time.monotonic() - started, 2),
        )
        self.checks.append(check)
        self._progress(check)
        return not cause

    @property
    def ok(self) -> bool:
        return all(check.status != "fail" for check in self.checks)

    def as_json(self) -> str:
        checks = [vars(check) for check in self.checks]
        return json.dumps({"format": FORMAT, "ok": self.ok, "checks": checks}, indent=1) + "\n"

    def as_text(self, url: str, proof: str = "door.picture") -> str:
        """Writes what needs a person, with one line for a fault however many hosts have it."""
        faults: dict[tuple[str, ...], list[Check]] = defaultdict(list)
        for check in self.checks:
            if check.fix:
                faults[_kind(check)].append(check)
        failures_first = sorted(faults.values(), key=lambda alike: alike[0].status != "fail")
        counts = Counter(check.status for check in self.checks)
        lines = [
            *map(_describe, failures_first),
            f"Checks: {', '.join(f'{counts[status]} {status}' for status in STATUSES)}",
            f"Kerbside front door: {self._outcome(proof)}   {url}".rstrip(),
        ]
        return "\n".join(lines)

    def _outcome(self, proof: str) -> str:
        if not self.ok:
            return "FAILED"
        proven = any(check.id == proof and check.status == "pass" for check in self.checks)
        return "OK" if proven else "NOT PROVEN"


def _kind(check: Check) -> tuple[str, ...]:
    """What is the same on every host with this fault: all but its name, addresses and numbers."""
    summary, fix = _wording(check)
    gist = [word for word in _WORD.findall(summary) if not re.search(r"\d", word)]
    return check.status, check.id, fix, *gist


def _wording(check: Check) -> tuple[str, str]:
    def anonymous(text: str) -> str:
        return _WORD.sub(lambda word: "HOST" if word[0] == check.host else word[0], text)

    return anonymous(check.summary), anonymous(check.fix or "")


def _describe(alike: list[Check]) -> str:
    first = alike[0]
    hosts = list(dict.fromkeys(check.host for check in alike if check.host))
    where, summary, fix = f" on {hosts[0]}" if hosts else "", first.summary, first.fix
    if len(hosts) > 1:
        where = f" on {len(hosts)} hosts ({truncated_list(hosts, 3)})"
        summary, fix = _wording(first)
        if any(_wording(check)[0] != summary for check in alike):
            summary = f"{first.summary} (on {first.host}; the JSON has each host's)"
    return f"{first.status.upper()} {first.id}{where}: {summary}\n     Fix: {fix}"
