"""``tools/demo``: deploys ``etc/kayobe`` on the lab, and takes a picture of a guest's screen."""

import argparse
import os
import shutil
import sys

from harness import lab, site, user
from harness.kolla import cloud as kolla
from harness.paths import BUILD, KOLLA_CONFIG, ROOT
from harness.shell import Failed, step
from kayobe_kerbside.api import canary

OUTPUT = BUILD / "demo"
REPORT = KOLLA_CONFIG / "kerbside-report.json"


def demonstrate(by_kolla: bool = False) -> None:
    shutil.rmtree(OUTPUT, ignore_errors=True)
    OUTPUT.mkdir(parents=True)
    lab.up(by_kolla)
    with step("kayobe overcloud service deploy"):
        verdict = _deploy()
    with (
        step("Open a guest's console with remote-viewer"),
        user.inside(),
        canary.canaries(user.connect()) as canaries,
    ):
        guest = canaries.settled(canaries.boot("compute1"))
        png = user.picture(user.console_url(canaries.member, guest.id))
    (OUTPUT / "console.png").write_bytes(png)
    print(
        f"\n{verdict}\n{_stand_ins()}\nThe report and the picture are in {OUTPUT.relative_to(ROOT)}"
    )


def ensure(by_kolla: bool = False) -> None:
    """A lab of that kind that is already deployed is used as it is."""
    if not (lab.is_up() and kolla.is_chosen() == by_kolla and REPORT.exists()):
        demonstrate(by_kolla)


def _stand_ins() -> str:
    if kolla.has_real_proxysql():
        return "The images, the playbook and ProxySQL were the real ones."
    if kolla.is_chosen():
        return "ProxySQL was a stand-in. Give the path of a real one in LAB_PROXYSQL."
    return "ProxySQL and Kolla's containers were stand-ins. --kolla runs Kolla's own."


def _deploy() -> str:
    """Shows each play as it starts, keeps the rest in a log, and returns the report's summary."""
    lines = []
    try:
        with (OUTPUT / "deploy.log").open("w", buffering=1) as log:
            for line in site.deploy():
                lines.append(line)
                log.write(line)
                if line.startswith("PLAY ["):
                    print("   ", line[6:].rstrip("*] \n"), file=sys.stderr, flush=True)
    finally:
        if REPORT.exists():
            shutil.copy(REPORT, OUTPUT / "report.json")
    summary = ("WARN ", "SKIP ", "     Fix: ", "Checks: ", "Kerbside front door: ")
    return "".join(line for line in lines if line.startswith(summary))


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/demo", description=__doc__)
    parser.add_argument("--keep", action="store_true", help="leave the lab up")
    parser.add_argument("--kolla", action="store_true", help="use Kolla's own images and playbook")
    options = parser.parse_args()
    if os.geteuid():
        sys.exit(lab.NEEDS_ROOT)
    try:
        demonstrate(options.kolla)
    except Failed as failure:
        sys.exit(str(failure))
    finally:
        if not options.keep:
            lab.down()


if __name__ == "__main__":
    main()
