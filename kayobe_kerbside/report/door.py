"""Turns a walk through the front door into checks: what each fault means, and what to do."""

import time
from collections.abc import Mapping
from functools import partial

from kayobe_kerbside.common.probe import Attempt
from kayobe_kerbside.report import faults
from kayobe_kerbside.report.model import Report, Verdict, failed, passed, skipped, warned

WARN_DAYS = 30

# Id -> the step that it judges, and what a pass means.
CHECKS = {
    "door.name": ("name", "The name resolves"),
    "door.port": ("port", "The port answers"),
    "door.tls": ("tls", "The HTTPS certificate is trusted"),
    "door.vv": ("vv", "Kerbside returns a console file"),
    "door.plaintext": ("plaintext", "The plaintext port demands TLS"),
    "door.secure": ("certificate", "The TLS port answers"),
    "certificate.chain": ("certificate", "The file's CA vouches for the certificate"),
    "certificate.subject": ("certificate", "The certificate is the one that the file names"),
    "certificate.names": ("certificate", ""),
    "certificate.days": ("certificate", ""),
    "door.link": ("link", "The proxy answers a SPICE link"),
    "door.login": ("login", "The proxy accepts the password"),
    "door.main": ("main", "The guest's first message arrived through Kerbside"),
    "door.picture": ("picture", "The guest's screen arrived through Kerbside"),
}


def check(report: Report, steps: list[Attempt], host: str = "", hypervisor: str = "") -> None:
    """Judges a walk that started on ``host``, and should have ended on ``hypervisor``."""
    by_name = {step["step"]: step for step in steps}
    blamed, verdict = _fault(steps[-1]) if steps and steps[-1]["fault"] else ("", None)
    for id, (name, _) in CHECKS.items():
        step = by_name.get(name)
        if steps and name in ("name", "port", "tls") and not step and "vv" in by_name:
            continue  # The URL is http, or the walk began with a file.
        judged = verdict if id == blamed and verdict else _judge(id, step, by_name)
        where = hypervisor if name in ("main", "picture") else host
        seconds = step["seconds"] if step else 0
        report.run(id, partial(Verdict, *judged), where, about=hypervisor, seconds=seconds)


def judge_browser(steps: list[Attempt]) -> Verdict:
    """Judges a walk over WebSocket. A cloud that lacks only that still has its native desktops."""
    step, fault, detail = steps[-1]["step"], steps[-1]["fault"], steps[-1]["detail"]
    if not fault:
        return passed("The guest's screen arrived over WebSocket")
    _, summary, fix = faults.judge(step, fault, detail)
    is_optional = step == "browser" and fault in ("http-404", "http-501", "no-wsproto")
    return (warned if is_optional else failed)(summary, fix)


def _fault(step: Attempt) -> tuple[str, Verdict]:
    id, summary, fix = faults.judge(step["step"], step["fault"], step["detail"])
    return id, failed(summary, fix)


def _judge(id: str, step: Attempt | None, by_name: Mapping[str, Attempt]) -> Verdict:
    if not step:
        return skipped("The walk ended before this step")
    facts = step["facts"]
    if id.startswith("certificate.") and not facts:
        return skipped("The certificate couldn't be read")
    if id == "certificate.days":
        days = (facts["not_after"] - time.time()) / 86400
        what = f"The certificate has {days:.0f} days left"
        return (
            passed(what)
            if days >= WARN_DAYS
            else warned(what, "Deploy again to renew an issued one, or replace the site's own")
        )
    if id == "certificate.names":
        host = by_name["vv"]["facts"]["host"]
        if not any(
            name.lower() in (host.lower(), "*." + host.lower().partition(".")[2])
            for name in facts["names"]
        ):
            return failed(f"The certificate doesn't cover {host}", faults.REISSUE)
        return passed(f"The certificate covers {host}")
    return passed(CHECKS[id][1])
