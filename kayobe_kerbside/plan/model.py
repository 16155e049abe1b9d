"""The plan: every fact that the mixin acts on, worked out once. It holds no secret."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from ipaddress import ip_address, ip_network
from typing import Any

import msgspec

from kayobe_kerbside.agent import firewall_rules
from kayobe_kerbside.certificates import Spec
from kayobe_kerbside.plan import sessions
from kayobe_kerbside.plan.cloud import Cloud, Database
from kayobe_kerbside.plan.door import Door
from kayobe_kerbside.plan.firewall import Row
from kayobe_kerbside.plan.horizon import Button
from kayobe_kerbside.plan.hosts import Host, HostGroups
from kayobe_kerbside.plan.image import Image
from kayobe_kerbside.plan.nova import Nova
from kayobe_kerbside.plan.pools import Pools
from kayobe_kerbside.plan.profiles import Assignment
from kayobe_kerbside.plan.settings import Settings
from kayobe_kerbside.problems import Problem

# Names that come from Ansible are of a subclass of str, which msgspec doesn't take by itself.
_ENCODER = msgspec.json.Encoder(enc_hook=str.__str__)
# Part of the stamp. A new one makes Kolla restart HAProxy at every site, which cuts all desktops.
# So change it only with a change to HAProxy's templates that the stamp's other parts don't cover.
HAPROXY_REVISION = "browser"
HAPROXY_REVISION_OF_1_0 = "3ce5e6d3f4c7"  # It serves all but browsers.


@dataclass(frozen=True)
class Plan:
    settings: Settings
    cloud: Cloud
    database: Database
    door: Door
    hosts: dict[str, Host]
    groups: HostGroups
    nova: Nova
    policy: dict[str, dict[str, str]]
    firewall: list[Row]
    certificate: Spec | None  # None only beside an error.
    image: Image
    pools: Pools
    central_logging: bool
    # Settings from which no right config can be made. Everything refuses them.
    errors: list[Problem]
    # What the site set against us. The precheck refuses it, and validation names it.
    conflicts: list[Problem]
    warnings: list[Problem]
    spice_connections: int = 0  # HAProxy's limit for our front end, where Kolla's is too low.
    button: Button = field(default_factory=Button)
    profiles: list[Assignment] = field(default_factory=list)

    @property
    def managed(self) -> bool:
        return self.settings.mode == "managed"

    @property
    def our_nodes(self) -> list[str]:
        return self.groups.nodes if self.managed else []

    @property
    def endpoints(self) -> dict[str, str]:
        """Of the API of sessions, which only our own nodes have."""
        return sessions.endpoints(self.door) if self.managed else {}

    @property
    def door_ports(self) -> tuple[int, int, int]:
        return self.settings.api_port, self.settings.secure_port, self.settings.insecure_port

    @property
    def vip_ports(self) -> list[tuple[str, int]]:
        door, (api, *spice) = self.door, self.door_ports
        apis = {door.internal_vip: api, door.external_vip: door.port}
        return [(vip, port) for vip, api in apis.items() for port in (api, *spice)]

    @property
    def balancer_addresses(self) -> list[str]:
        """Those from which HAProxy may dial a node."""
        if not self.door.balanced:
            return []
        own = (self.hosts[name].address for name in self.groups.balancers)
        return sorted({str(ip_address(each)) for each in (self.door.internal_vip, *own) if each})

    @cached_property
    def hosts_by_address(self) -> dict[str, str]:
        return {host.address: name for name, host in self.hosts.items() if host.address}

    @property
    def haproxy_stamp(self) -> str:
        """Written into HAProxy's file, so that validation can tell if Kolla has delivered it."""
        return self.haproxy_stamp_at(HAPROXY_REVISION)

    def haproxy_stamp_at(self, revision: str) -> str:
        nodes = [self.hosts[node].address for node in self.our_nodes if node in self.hosts]
        public = self.settings.rate_limit, self.settings.public_ui
        inputs = (
            revision,
            self.door,
            self.door_ports,
            nodes,
            public,
            self.cloud.internal_tls,
            self.cloud.backend_tls,
            *filter(None, [self.spice_connections]),
        )
        return hashlib.sha256(_ENCODER.encode(inputs)).hexdigest()[:12]

    def rows_for(self, host: str) -> list[firewall_rules.Access]:
        return [
            firewall_rules.Access(
                destination=row.destination,
                ports=row.ports,
                sources=row.sources,
                close=row.close,
                zone=leg.zone,
                interface=leg.interface,
            )
            for row in self.firewall
            if host in row.hosts
            for leg in [getattr(self.hosts[host], row.network)]
        ]

    def may_dial(self, host: str, port: int) -> bool:
        """Whether a row lets the host reach that port of another host's own address."""
        if not (host in self.hosts and (address := self.hosts[host].address)):
            return True  # Nothing shows that it may not.
        rows = (row for row in self.firewall if row.covers(port) and not row.destination)
        return any(
            ip_address(address) in ip_network(source) for row in rows for source in row.sources
        )

    def closes(self, host: str, port: int) -> bool:
        return any(
            row.close and host in row.hosts and row.covers(port) and not row.destination
            for row in self.firewall
        )


def as_data(value: object) -> Any:
    """A dataclass, such as the plan, as the plain values that Ansible takes."""
    return json.loads(_ENCODER.encode(value))
