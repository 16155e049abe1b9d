"""The command line of ``openstack console open``."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from osc_lib import exceptions
from osc_lib.command import command

from kayobe_kerbside.user import console, staying, viewer
from kayobe_kerbside.wire.handout import NoConsole


class OpenConsole(command.Command):
    """Open an instance's desktop in a SPICE viewer"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("server", metavar="<server>", help="Instance to open (name or ID)")
        way = parser.add_mutually_exclusive_group()
        way.add_argument(
            "--save",
            metavar="<file>",
            type=Path,
            help="Only write the console file, which is good for a minute",
        )
        way.add_argument(
            "--viewer",
            metavar="<program>",
            help="Program to open the file with (default: remote-viewer)",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        cloud, server = self.app.client_manager.sdk_connection, parsed_args.server
        try:
            if parsed_args.save:
                _save(console.fetch(cloud, server).text, parsed_args.save)
            else:
                program = viewer.find(parsed_args.viewer)
                staying.stay(program, cloud, console.fetch(cloud, server), self.log.warning)
        except NoConsole as why:
            raise exceptions.CommandError(str(why)) from None


def _save(text: str, path: Path) -> None:
    """Through a new file, since one that is already there may be open to others."""
    try:
        if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
            path.write_bytes(text.encode())
            return
        path = path.resolve()
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            new = Path(folder, "new")
            new.touch(0o600)
            new.write_bytes(text.encode())
            new.replace(path)
    except OSError as error:
        raise NoConsole(f"{path} can't be written: {error.strerror}.") from None
