import sys
from dataclasses import replace
from ipaddress import ip_address, ip_network
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kayobe_kerbside.agent import firewall_rules, firewalld, nftables
from kayobe_kerbside.plan import firewall
from kayobe_kerbside.plan.make import make
from tests.support.site import PlainSite

HOSTS = [f"host{number}" for number in range(6)]
V4 = [f"10.0.0.{number}" for number in range(10, 16)]
V6 = [f"fd00::{number}" for number in range(10, 16)]
OUTSIDE = ["198.51.100.7", "2001:db8::7"]
ZONES = ["trusted", "public", "internal", "docker"]

host_sets = st.lists(st.sampled_from(HOSTS), min_size=1, max_size=3, unique=True)
rows = st.builds(
    firewall_rules.Access,
    destination=st.just(""),
    ports=st.sampled_from([["5900-6031"], ["5900-5950"], ["5900-6200"], ["5900", "6000"]]),
    sources=st.lists(st.sampled_from([*V4[:3], V6[0], "10.0.0.0/24", "0.0.0.0/0", "::/0"])),
    close=st.just(True),
    zone=st.sampled_from(["", *ZONES]),
    interface=st.just("eth0"),
)


def admits(rules, source, port):
    """As firewalld's zone "trusted" does: the first match by priority, or else accept."""
    address = ip_address(source)
    for rule in sorted(rules):
        matches = not rule.source or address in ip_network(rule.source)
        if matches and rule.family == f"ipv{address.version}" and rule.covers(port):
            return rule.priority == firewall_rules.ACCEPT
    return True


def table(folder, text=None, **site):
    files = site.pop("files", {}) | ({firewall.FILE: text} if text else {})
    plan = make(PlainSite(folder, files=files, **site))
    return plan.firewall, plan.errors


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("site")


@settings(max_examples=25)
@given(
    groups=st.fixed_dictionaries(
        dict.fromkeys(["controllers", "network", "compute", "monitoring"], host_sets),
        optional={"kerbside": host_sets},
    ),
    addresses=st.sampled_from([V4, V6]),
    external=st.lists(st.sampled_from(OUTSIDE), unique=True),
    managed=st.booleans(),
    novnc=st.booleans(),
    html5=st.booleans(),
)
def test_consoles_admit_kerbside_and_novas_proxies_and_nobody_else(
    folder, groups, addresses, external, managed, novnc, html5
):
    address_of = dict(zip(HOSTS, addresses, strict=True))
    site = PlainSite(
        folder,
        groups=groups,
        internal_ips=address_of,
        kerbside_mode="managed" if managed else "external",
        kerbside_external_addresses=external,
        kerbside_keep_novnc=novnc,
        kolla_extra_globals={"nova_spice_html5": html5},
        kolla_enable_prometheus=True,
    )
    plan = make(site)
    nodes = groups.get("kerbside", groups["controllers"]) if managed else []
    proxies = groups["controllers"] if novnc or html5 else []
    wanted = {*external, *(address_of[host] for host in nodes + proxies)}
    for host in groups["compute"]:
        rules = [rule for row in plan.rows_for(host) for rule in firewall_rules.rules(row)]
        for port in 5900, 6031:
            admitted = {source for source in V4 + V6 + OUTSIDE if admits(rules, source, port)}
            assert admitted == wanted
        assert all(admits(rules, source, port) for source in OUTSIDE for port in (22, 6032))


@given(rows, st.sets(st.sampled_from(ZONES)), st.sampled_from(ZONES))
def test_a_row_that_closes_is_in_every_zone_in_use(row, active, default):
    zones = firewalld.zones(row, {zone: {} for zone in active}, default)
    assert zones == {*active, default, row["zone"]}


def test_a_row_that_only_opens_goes_where_its_traffic_lands():
    row = {"close": False, "zone": "", "interface": "eth0"}
    active = {"a": {"interfaces": ["eth0"]}, "b": {"interfaces": ["eth1"]}, "c": {"sources": V4}}
    assert firewalld.zones(row, active, "public") - {""} == {"a", "c"}
    assert firewalld.zones(row, {}, "public") - {""} == {"public"}


@given(rows, st.sampled_from(["", *OUTSIDE]))
def test_our_rules_are_read_back_and_the_sites_are_not(row, destination):
    rules = set(firewall_rules.rules(row | {"destination": destination}))
    theirs = [firewalld.as_text(rule).replace('priority="-590', 'priority="-580') for rule in rules]
    theirs += [f'{firewalld.as_text(rule)} limit value="1/s"' for rule in rules]
    assert firewalld.ours([*map(firewalld.as_text, rules), *theirs]) == rules
    assert nftables.ours(nftables.as_text(rules)) == rules


class Firewalld:
    """Stands in for the client of a firewalld with one zone, and keeps each of its states."""

    def __init__(self, rules):
        self.states, self.permanent = [set(rules)], set(map(firewalld.as_text, rules))
        zone = SimpleNamespace(
            getRichRules=self.permanent.copy,
            addRichRule=self.permanent.add,
            removeRichRule=self.permanent.remove,
        )
        self.config = lambda: SimpleNamespace(getZoneByName=lambda _: zone)
        self.getZones = lambda: ["trusted"]
        self.getDefaultZone = lambda: "trusted"
        self.getActiveZones = lambda: {"trusted": {}}

    def getRichRules(self, _):
        return list(map(firewalld.as_text, self.states[-1]))

    def addRichRule(self, _, text):
        self.states.append(self.states[-1] | firewalld.ours([text]))

    def removeRichRule(self, _, text):
        self.states.append(self.states[-1] - firewalld.ours([text]))

    def reconcile(self, rows, check=False):
        with pytest.MonkeyPatch.context() as patch, TemporaryDirectory() as edited:
            if self.permanent:
                Path(edited, "trusted.xml").touch()
            patch.setattr(firewalld, "EDITED_ZONES", Path(edited))
            module = SimpleNamespace(FirewallClient=lambda: self)
            patch.setitem(sys.modules, "firewall.client", module)
            return firewalld.reconcile(rows, spare=[], guests=[], check=check)


@given(st.lists(rows, max_size=1), st.lists(rows, max_size=1))
def test_a_change_neither_cuts_nor_exposes_a_console_on_the_way(before, after):
    old, new = (
        {rule for row in rows for rule in firewall_rules.rules(row)} for rows in (before, after)
    )
    host = Firewalld(old)
    foreseen = host.reconcile(after, check=True)
    assert host.states == [old]
    assert host.reconcile(after) == foreseen
    assert host.states[-1] == firewalld.ours(host.permanent) == new
    for source in *V4[:4], V6[0], *OUTSIDE:
        for port in 5900, 6000, 6100:
            verdicts = [admits(state, source, port) for state in host.states]
            if verdicts[0] == verdicts[-1]:
                assert set(verdicts) == {verdicts[0]}


def test_a_node_that_is_down_keeps_its_way_in_and_a_guest_its_lock():
    row = {"destination": "", "ports": ["5900-6031"], "sources": V4[:2], "close": True}
    present = set(firewall_rules.rules(row))
    wanted = set(firewall_rules.rules(row | {"sources": V4[:1]}))
    assert [rule.source for rule in firewall_rules.stale(present, wanted, [], [5900])] == [V4[1]]
    assert firewall_rules.stale(present, wanted, [V4[1]], []) == set()
    assert firewall_rules.stale(present, set(), [], [5900]) == set()
    assert firewall_rules.stale(present, set(), [], []) == present


def test_rules_follow_nodes_and_balancers_that_are_not_controllers(tmp_path):
    found, _ = table(
        tmp_path,
        controllers=1,
        hypervisors=1,
        groups={"network": ["edge0"], "kerbside": ["vdi0"]},
        kerbside_client_cidrs="203.0.113.0/24, 2001:db8::/32",
    )
    door = "on edge0; TCP 5898, 5899, 13002; from 10.0.0.10, 203.0.113.0/24; closed to all others"
    assert firewall.as_text(found) == [
        f"front-door: to 10.0.0.2 {door}",
        f"front-door: to 192.0.2.2 {door}",
        "nodes: to vdi0; TCP 5898, 5899, 13002, 13003; from 10.0.0.11, 10.0.0.13; closed to all"
        " others",
        "consoles: to compute0; TCP 5900-6031; from 10.0.0.13; closed to all others",
    ]


def test_a_door_that_is_open_to_all_closes_nothing(tmp_path):
    inner, outer, *_ = table(tmp_path)[0]
    assert (inner.sources, inner.close, outer.close) == (["0.0.0.0/0"], False, False)


def test_the_port_of_kollas_shared_front_end_is_never_closed(tmp_path):
    (inner, outer, *_), _ = table(
        tmp_path,
        files={"kolla/globals.yml": "haproxy_single_external_frontend: true"},
        kerbside_public_url="http://vdi.example.com",
        kerbside_client_cidrs="203.0.113.0/24",
    )
    assert (inner.ports, outer.ports) == (["5898", "5899", "13002"], ["5898", "5899"])


def test_a_site_adds_changes_and_drops_rows(tmp_path):
    text = """\ufefffront-door: null\r
nodes: {from: 2nd-site}\r
support: {to: compute0, ports: "consoles, 22", from: [controller1, "FD00::1"], close: "no"}\r
"""
    groups = {"2nd-site": ["compute1"]}
    *_, nodes, consoles = table(tmp_path, groups=groups)[0]
    sources = ["10.0.0.11", "fd00::1"]
    support = firewall.Row(
        "support", ["compute0"], "internal", "", ["22", "5900-6031"], sources, False
    )
    expected = [replace(nodes, sources=["10.0.0.13"]), consoles, support]
    assert table(tmp_path, text, groups=groups) == (expected, [])


@pytest.mark.parametrize(
    ("row", "fix"),
    [
        ("{form: nodes}", "from in place of the unknown key form"),
        ("{from: client}", "such as clients"),
        ("{from: 10.0.0.300}", "an IP address or a network"),
        ("{to: hypervisor}", "such as hypervisors"),
        ("{ports: console}", "consoles or a port in place of 'console'"),
        ("{ports: null}", "both to and ports"),
        ("{close: maybe}", "true or false"),
        ("shut", "the keys to, ports and from"),
    ],
)
def test_a_row_that_cannot_be_read_is_refused(tmp_path, row, fix):
    _, [problem] = table(tmp_path, f"consoles: {row}")
    assert (problem.where, problem.what) == (firewall.FILE, "the row 'consoles' can't be read")
    assert fix in problem.fix


@pytest.mark.parametrize(
    "row", ["null", "{close: false}", "{ports: 5900-5910}", "{to: compute0}", "{from: clients}"]
)
def test_consoles_that_no_row_closes_are_refused_unless_the_site_closes_them(tmp_path, row):
    _, [problem] = table(tmp_path, f"consoles: {row}")
    assert ("compute1" in problem.what, "kerbside_firewall: site" in problem.fix) == (True, True)
    assert table(tmp_path, f"consoles: {row}", kerbside_firewall=" Site ")[1] == []


def test_a_nodes_ports_stay_open_to_a_load_balancer_that_the_mixin_does_not_know(tmp_path):
    def is_closed(text=None):
        rows, _ = table(tmp_path, text, kolla_enable_haproxy=False)
        return next(row.close for row in rows if row.name == "nodes")

    assert (is_closed(), is_closed("nodes: {from: [nodes, 192.0.2.9]}")) == (False, True)
