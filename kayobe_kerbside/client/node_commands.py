"""The command line of ``openstack console node list``."""

import argparse

from osc_lib.command import command

from kayobe_kerbside.client.sessions import Sessions
from kayobe_kerbside.client.tables import Table, table

COLUMNS = {
    "Name": "name",
    "State": "state",
    "Sessions": "sessions",
    "Limit": "limit",
    "Version": "version",
    "Kerbside": "kerbside_version",
    "Certificate Ends": "certificate_day",
    "Last Seen": "seen_at",
}


class ListNodes(command.Lister):
    """List the nodes that carry consoles, each with its state"""

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        nodes = Sessions(self.app.client_manager.sdk_connection).nodes()
        for node in nodes:
            ends = node["certificate_ends_at"]
            node["certificate_day"] = ends and ends.partition("T")[0]
        return table(COLUMNS, nodes, parsed_args.formatter)
