"""``tools/demo``: deploys ``etc/kayobe`` on the lab, and takes a picture of a guest's screen."""

import argparse
import os
import shutil
import sys

from harness import debian_guest, desk, horizon, lab, site, staff, user, webpage
from harness.kolla import cloud as kolla
from harness.paths import BUILD, KOLLA_CONFIG, ROOT
from harness.shell import Failed, step

OUTPUT = BUILD / "demo"
INSTANCE = "my-desktop"
REPORT = KOLLA_CONFIG / "kerbside-report.json"


def demonstrate(by_kolla: bool = False, desktop: bool = False) -> None:
    shutil.rmtree(OUTPUT, ignore_errors=True)
    OUTPUT.mkdir(parents=True)
    with lab.starting(by_kolla), step("kayobe overcloud service deploy"):
        verdict = _deploy()
    with (
        step("Open a desktop from Horizon, in the browser and with remote-viewer"),
        user.inside(),
        staff.member(INSTANCE) as member,
    ):
        (OUTPUT / "console.png").write_bytes(user.picture_of(_click(member)))
    if desktop:
        _show_desktop()
    where = OUTPUT.relative_to(ROOT)
    print(f"\n{verdict}\n{_stand_ins()}\nThe report and the pictures are in {where}")


def _click(member: staff.Member) -> str:
    with horizon.browser() as browser:
        page = horizon.log_in(browser, member.name, staff.PASSWORD)
        page.screenshot(path=OUTPUT / "horizon.png")
        with webpage.open_from_the_menu(page) as tab:
            webpage.picture(tab)
            tab.screenshot(path=OUTPUT / "browser.png")
        return horizon.click(page)[1]


def _show_desktop() -> None:
    debian_guest.build()
    with (
        step("Boot a Debian desktop, and work in it with remote-viewer"),
        user.inside(),
        debian_guest.booted(INSTANCE) as member,
        desk.sitting(member, _click(member)) as there,
    ):
        there.type("grep PRETTY /etc/os-release; pgrep -l vdagent")
        there.ask("true")
        (OUTPUT / "desktop.png").write_bytes(there.picture())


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
    parser.add_argument("--desktop", action="store_true", help="also open a real Debian desktop")
    options = parser.parse_args()
    if os.geteuid():
        sys.exit(lab.NEEDS_ROOT)
    try:
        demonstrate(options.kolla, options.desktop)
    except Failed as failure:
        sys.exit(str(failure))
    finally:
        if not options.keep:
            lab.down()


if __name__ == "__main__":
    main()
