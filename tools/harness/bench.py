"""``tools/bench``: each published ratio beside its target. Both sides are measured in one run."""

import argparse
import os
import sys

from harness import demo, lab
from harness.benchmarks import Result
from harness.benchmarks.browser import against_novas_proxy, echo_beside_browsers
from harness.benchmarks.click import one_click
from harness.benchmarks.consoles import crowd, first_frame, long_history
from harness.benchmarks.desktops import full_node, key_echo
from harness.benchmarks.far import first_picture
from harness.benchmarks.hooks import against_generation, against_redeploy, soak
from harness.benchmarks.profiles import clipboard, echo_with_a_profile
from harness.benchmarks.rush import drain, storm
from harness.benchmarks.scale import plan_and_report, reachability
from harness.benchmarks.sessions import first_page
from harness.benchmarks.streams import bytes_a_second
from harness.shell import Failed

# Name -> what measures it, and the lab that it needs.
BENCHMARKS = {
    "scale": (plan_and_report, None),
    "reach": (reachability, None),
    "hooks": (against_generation, "quick"),
    "soak": (soak, "quick"),
    "frame": (first_frame, "quick"),
    "history": (long_history, "quick"),
    "page": (first_page, "quick"),
    "crowd": (crowd, "quick"),
    "echo": (key_echo, "quick"),
    "bytes": (bytes_a_second, "quick"),
    "sessions": (full_node, "quick"),
    "storm": (storm, "quick"),
    "drain": (drain, "quick"),
    "far": (first_picture, "quick"),
    "click": (one_click, "quick"),
    "browser": (against_novas_proxy, "quick"),
    "browsers": (echo_beside_browsers, "quick"),
    "profile": (echo_with_a_profile, "quick"),
    "clipboard": (clipboard, "quick"),
    "redeploy": (against_redeploy, "kolla"),
}


def measure(names: list[str]) -> list[Result]:
    results = []
    for name in names:
        benchmark, cloud = BENCHMARKS[name]
        if cloud:
            demo.ensure(by_kolla=cloud == "kolla")
        for result in benchmark():
            print(result, flush=True)
            results.append(result)
    return results


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {', '.join(BENCHMARKS)}")
    names = parser.parse_args().names or list(BENCHMARKS)
    if unknown := set(names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark {', '.join(unknown)}")
    if os.geteuid():
        raise Failed(lab.NEEDS_ROOT)
    starts_a_lab = any(BENCHMARKS[name][1] for name in names) and not lab.is_up()
    try:
        return int(not all(result.met for result in measure(names)))
    finally:
        if starts_a_lab:
            lab.down()


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failed as failure:
        sys.exit(str(failure))
