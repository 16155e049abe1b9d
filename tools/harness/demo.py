"""``tools/demo``: deploys ``etc/kayobe`` on the lab, and takes a picture of a guest's screen."""

import argparse
import os
import shutil
import subprocess
import sys

from harness import lab, site, user
from harness.paths import BUILD, KOLLA_CONFIG, ROOT
from harness.shell import Failed, step
from kayobe_kerbside.api import canary

OUTPUT = BUILD / "demo"
REPORT = KOLLA_CONFIG / "kerbside-report.json"


def demonstrate() -> None:
    shutil.rmtree(OUTPUT, ignore_errors=True)
    OUTPUT.mkdir(parents=True)
    lab.up()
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
    print(f"\n{verdict}\nThe report and the picture are in {OUTPUT.relative_to(ROOT)}")


def _deploy() -> str:
    """Shows each play as it starts, keeps the rest in a log, and returns the report's summary."""
    command, env = site.kayobe(["overcloud", "service", "deploy"])
    lines = []
    with subprocess.Popen(
        command,
        env=env,
        text=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as kayobe:
        for line in kayobe.stdout or ():
            lines.append(line)
            if line.startswith("PLAY ["):
                print("   ", line[6:].rstrip("*] \n"), file=sys.stderr, flush=True)
    (OUTPUT / "deploy.log").write_text("".join(lines))
    if REPORT.exists():
        shutil.copy(REPORT, OUTPUT / "report.json")
    if kayobe.returncode:
        raise Failed("".join(lines[-40:]))
    summary = ("WARN ", "SKIP ", "     Fix: ", "Checks: ", "Kerbside front door: ")
    return "".join(line for line in lines if line.startswith(summary))


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/demo", description=__doc__)
    parser.add_argument("--keep", action="store_true", help="leave the lab up")
    keep = parser.parse_args().keep
    if os.geteuid():
        sys.exit(lab.NEEDS_ROOT)
    try:
        demonstrate()
    except Failed as failure:
        sys.exit(str(failure))
    finally:
        if not keep:
            lab.down()


if __name__ == "__main__":
    main()
