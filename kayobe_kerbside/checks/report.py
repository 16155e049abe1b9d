"""The report. A check whose prerequisite failed is a skip, so the first failure is the cause."""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import NamedTuple

from kayobe_kerbside.checks.catalog import CATALOG
from kayobe_kerbside.onhost.scrub import one_line
from kayobe_kerbside.problems import some

FORMAT = 1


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
        """``about`` is the host whose prerequisites count, where that isn't the host to blame.

        With ``stops``, a skip of the check's own also skips those that need it.
        """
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
        took = round(seconds or time.monotonic() - started, 2)
        summary = one_line(verdict.summary, limit=400)
        self.checks.append(
            Check(id, verdict.status, host or None, summary, verdict.fix or None, took)
        )
        self._progress(self.checks[-1])
        return not cause

    @property
    def ok(self) -> bool:
        return all(check.status != "fail" for check in self.checks)

    def as_json(self) -> str:
        return (
            json.dumps(
                {"format": FORMAT, "ok": self.ok, "checks": list(map(asdict, self.checks))},
                indent=1,
            )
            + "\n"
        )

    def as_text(self, url: str, proof: str = "door.main") -> str:
        """For a person: what needs them, with one line for a fault however many hosts have it."""
        alike: dict[tuple[str, ...], list[Check]] = defaultdict(list)
        for check in self.checks:
            if check.fix:
                words = (_without_host(text, check.host) for text in (check.summary, check.fix))
                alike[check.status, check.id, *words].append(check)
        lines = []
        for (status, id, *words), same in sorted(
            alike.items(), key=lambda item: item[0][0] != "fail"
        ):
            hosts = list(dict.fromkeys(check.host for check in same if check.host))
            summary, fix = words if len(hosts) > 1 else (same[0].summary, same[0].fix)
            where = (
                f" on {len(hosts)} hosts ({some(hosts, 3)})"
                if len(hosts) > 1
                else "".join(f" on {h}" for h in hosts)
            )
            lines += [f"{status.upper()} {id}{where}: {summary}", f"     Fix: {fix}"]
        counts = Counter(check.status for check in self.checks)
        proven = any(check.id == proof and check.status == "pass" for check in self.checks)
        outcome = "FAILED" if not self.ok else "OK" if proven else "NOT PROVEN"
        tally = ", ".join(
            f"{counts[status]} {status}" for status in ("pass", "warn", "fail", "skip")
        )
        return "\n".join(
            [*lines, f"Checks: {tally}", f"Kerbside front door: {outcome}   {url}".rstrip()]
        )


def _without_host(text: str, host: str | None) -> str:
    return text.replace(host, "HOST") if host else text
