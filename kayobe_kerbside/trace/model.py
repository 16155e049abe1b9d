"""A trace, as the playbook hands it to the command."""

from dataclasses import dataclass, field

from kayobe_kerbside.problems import Problem

OVERRIDE, GENERATED, RUNNING = "override", "generated", "running"
WINS, STOPPED = "wins", "stopped here"


@dataclass
class Origin:
    layer: str
    where: str
    text: str
    environment: str = ""  # Of a file of the site's. "base" is outside every environment.
    mark: str = ""


@dataclass(frozen=True)
class Stop:
    id: str
    summary: str
    fix: str


@dataclass(frozen=True)
class Trace:
    option: str
    service: str
    host: str
    rows: list[Origin]
    stops: list[Stop]
    conclusion: str  # Empty where a stop says it all.

    def as_text(self) -> str:
        lines = [f"{self.option} for {self.service} on {self.host}", ""]
        for row in self.rows:
            origin = f" ({row.environment})" if row.environment else ""
            mark = f"   <== {row.mark}" if row.mark else ""
            lines += [f"{row.layer:10} {row.where}{origin}", f"{'':12} {row.text}{mark}"]
        lines.append("")
        for stop in self.stops:
            lines += [f"STOPPED {stop.id}: {stop.summary}", f"     Fix: {stop.fix}"]
        return "\n".join([*lines, self.conclusion]).rstrip()


@dataclass(frozen=True)
class Answer:
    trace: Trace | None = None
    problems: list[Problem] = field(default_factory=list)
