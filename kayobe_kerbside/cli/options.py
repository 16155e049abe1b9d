"""The options that more than one command has. Each defaults as Kayobe's or OpenStack's own does."""

import os
from argparse import ArgumentParser
from pathlib import Path


def site(parser: ArgumentParser) -> None:
    _folder(parser, "--config-path", "the site's Kayobe config", "KAYOBE", "/etc/kayobe")
    parser.add_argument(
        "--environment",
        default=os.environ.get("KAYOBE_ENVIRONMENT"),
        metavar="NAME",
        help="the site's environment (default: $KAYOBE_ENVIRONMENT, or the name in .environment)",
    )


def kolla_config(parser: ArgumentParser) -> None:
    _folder(parser, "--kolla-config-path", "Kolla's generated config", "KOLLA", "/etc/kolla")


def cloud(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--os-cloud",
        metavar="NAME",
        help="the entry in clouds.yaml (default: $OS_CLOUD, or the OS_* variables)",
    )


def _folder(parser: ArgumentParser, flag: str, meaning: str, program: str, usual: str) -> None:
    variable = f"{program}_CONFIG_PATH"
    parser.add_argument(
        flag,
        type=Path,
        default=os.environ.get(variable) or usual,
        metavar="PATH",
        help=f"{meaning} (default: ${variable}, or {usual})",
    )
