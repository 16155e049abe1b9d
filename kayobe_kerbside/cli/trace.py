"""``kayobe-kerbside trace``, run through Kayobe for the site's variables, Vault and SSH."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import msgspec

from kayobe_kerbside.attach import mixin
from kayobe_kerbside.attach.checkout import Checkout
from kayobe_kerbside.cli import options
from kayobe_kerbside.common.scrub import scrub
from kayobe_kerbside.problems import Problem, Refused
from kayobe_kerbside.trace.model import Answer
from kayobe_kerbside.trace.request import KERBSIDE, NOVA_ROLES, Request


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser(
        "trace",
        help="show one option's value at each layer, and where it stopped",
        description="Show one option of nova.conf or kerbside.ini at each layer, from its default "
        "to the running container. It changes nothing, and masks secrets.",
    )
    parser.add_argument(
        "option", metavar="OPTION", help="section.option, [section]option or a bare name"
    )
    parser.add_argument("--host", required=True, help="its name in Kayobe's inventory")
    parser.add_argument(
        "--service",
        default="",
        help=f"{KERBSIDE}, or by default the first that the host has of {', '.join(NOVA_ROLES)}",
    )
    parser.add_argument("--json", action="store_true", help="print the trace as JSON")
    options.site(parser)
    vault = parser.add_mutually_exclusive_group()
    vault.add_argument("--ask-vault-pass", action="store_true", help="as for Kayobe")
    vault.add_argument("--vault-password-file", metavar="FILE", help="as for Kayobe")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    request = Request.parse(args.option, args.host, args.service)
    answer = _ask_kayobe(request, _vault_options(args), _site_variables(args))
    if not (trace := answer.trace):
        raise Refused(*answer.problems)
    print(
        json.dumps({"format": 1, "ok": not trace.stops, **asdict(trace)}, indent=1)
        if args.json
        else trace.as_text()
    )
    return 1 if trace.stops else 0


def _site_variables(args: argparse.Namespace) -> dict[str, str]:
    """Exports the site's place, since Kayobe's playbooks don't see its own two options then."""
    site = Checkout.open(args.config_path)
    if not (environment := site.selected(args.environment)):
        raise Refused(
            Problem("none is selected", "--environment", "name the one that has the mixin")
        )
    if not (site.environments / environment).is_dir():
        raise Refused(site.unknown(environment))
    return {"KAYOBE_CONFIG_PATH": str(site.config), "KAYOBE_ENVIRONMENT": environment}


def _vault_options(args: argparse.Namespace) -> list[str]:
    if args.vault_password_file:
        return ["--vault-password-file", args.vault_password_file]
    return ["--ask-vault-pass"] if args.ask_vault_pass else []


def _ask_kayobe(request: Request, vault: list[str], site: dict[str, str]) -> Answer:
    # The package lives in Kayobe's virtualenv, which need not be active.
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    if not (kayobe := shutil.which("kayobe", path=path)):
        raise Refused(
            Problem(
                "trace needs it", "kayobe", "run this in Kayobe's virtualenv, on the control host"
            )
        )
    print(f"Reading the site's config and {request.host}, through Kayobe...", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "answer.json")
        variables = json.dumps(
            {"__kerbside_trace": {"request": asdict(request), "answer": str(answer)}}
        )
        playbook = mixin.shipped() / "ansible/kerbside-trace.yml"
        done = subprocess.run(
            [kayobe, "playbook", "run", playbook, *vault, "--extra-vars", variables],
            env=os.environ | site | {"PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        if answer.exists():
            return msgspec.json.decode(answer.read_bytes(), type=Answer)
    if done.returncode:
        print(scrub(done.stdout), file=sys.stderr)
        raise Refused(Problem("it failed, as shown above", "kayobe playbook run", "correct that"))
    fix = "give one host's name, as it is in Kayobe's inventory"
    raise Refused(Problem(f"the overcloud has no host {request.host}", "--host", fix))
