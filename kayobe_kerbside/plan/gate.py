"""What a Kayobe command is about to deliver to the hosts, and so what has to come before it.

Ansible's tags can't decide this. Kolla ships the mixin's config under tags of its own, skipping one
of them leaves the rest, and on Kayobe 18 and 19 Kolla isn't given the hooks' tags at all.
"""

import posixpath
from collections.abc import Collection, Iterator, Set
from dataclasses import dataclass

from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import Problem, truncated_list
from kayobe_kerbside.site.commandline import Command

# Kolla's commands that write no service's config and start no container on it. Any other may.
HARMLESS_COMMANDS = frozenset((
    "bootstrap-servers", "certificates", "check", "deploy-bifrost", "deploy-servers", "destroy",
    "gather-facts", "install-deps", "mariadb-backup", "mariadb-recovery", "mariadb_backup",
    "mariadb_recovery", "nova-libvirt-cleanup", "octavia-certificates", "post-deploy",
    "prune-images", "pull", "rabbitmq-reset-state", "rabbitmq-upgrade", "stop", "upgrade-bifrost",
    "validate-config",
))  # fmt: skip
# Tags under which Kolla ships nothing of ours. Under any other it may.
HARMLESS_TAGS = frozenset((
    "aodh", "barbican", "blazar", "ceilometer", "ceph-rgw", "cinder", "cloudkitty", "collectd",
    "cron", "cyborg", "designate", "etcd", "glance", "gnocchi", "hacluster", "heat",
    "ironic", "iscsi", "kayobe-generate-config", "kerbside", "magnum", "manila", "mariadb",
    "masakari", "memcached", "mistral", "multipathd", "neutron", "none", "octavia", "opensearch",
    "openvswitch", "ovn", "placement", "rabbitmq", "redis", "skyline", "tacker", "trove", "valkey",
    "watcher",
))  # fmt: skip
EVERYTHING = frozenset(("all", "tagged"))
BALANCER_TAGS = frozenset(("loadbalancer", "haproxy", "keepalived"))
NOT_HYPERVISORS = BALANCER_TAGS | {
    "keystone",
    "horizon",
    "prometheus",
    "grafana",
    "fluentd",
    "common",
}
GENCONFIG, PRECHECKS = "genconfig", "prechecks"
# The Kolla command that each kind of hook comes before. That of "kolla ansible run" is typed.
ACTIONS = {"deploy": "deploy", "containers": "deploy", "generate": GENCONFIG, PRECHECKS: PRECHECKS}


@dataclass(frozen=True)
class KollaRunScope:
    checked: bool = False  # The precheck is due.
    config: bool = False  # Some of the mixin's config reaches the hosts,
    nova: bool = False  # with that of the hypervisors,
    balancers: bool = False  # and that of HAProxy and ProxySQL.
    kerbside: bool = False  # The hooks that deploy Kerbside run too.
    may_prepare: bool = False  # An image may be pulled for it, and ports closed.


def kollas_tags(command: Command, tags: Set[str], skipped: Set[str]) -> tuple[Set[str], Set[str]]:
    """Those that Kolla runs and skips, given those that the hooks do."""
    chosen: Set[str] = command.kolla_tags
    left_out = command.kolla_skip_tags
    if command.shares_options:
        chosen, left_out = chosen or tags, left_out | skipped
    # Kayobe gives a typed command to a shell, so it may bring tags of its own.
    return EVERYTHING if len(command.kolla_words) > 1 or not chosen else chosen, left_out


def decide(
    hook: str, command: Command, tags: Set[str], skipped: Set[str], ours: bool
) -> KollaRunScope:
    """Works it out. ``ours`` is whether the options select the hooks that are tagged kerbside."""
    # A typed command that can't be seen is checked, and nothing is changed for it.
    action, *options = command.kolla_words or [ACTIONS.get(hook, GENCONFIG)]
    if action in HARMLESS_COMMANDS or command.on_seed:
        return KollaRunScope()
    chosen, left_out = kollas_tags(command, tags, skipped)
    shipping = chosen - left_out - HARMLESS_TAGS
    if action == PRECHECKS or {"--check", "-C"} & {*options}:
        return KollaRunScope(checked=bool(shipping) or ours)
    kerbside = ours and hook == "deploy"
    return KollaRunScope(
        checked=bool(shipping) or kerbside,
        config=bool(shipping),
        nova=any(_reaches_hypervisors(tag, command) for tag in shipping)
        and left_out.isdisjoint(("nova", "nova-cell")),
        balancers=bool(shipping & (BALANCER_TAGS | EVERYTHING)) and not left_out & BALANCER_TAGS,
        kerbside=kerbside,
        may_prepare=action != GENCONFIG,
    )


def _reaches_hypervisors(tag: str, command: Command) -> bool:
    if tag in NOT_HYPERVISORS or tag.startswith("nova-api"):
        return False
    return tag in EVERYTHING or tag.startswith("nova") or command.own_playbook


def only_for_reading(kolla_run: KollaRunScope, folder: str, plan: Plan) -> bool:
    """Whether config is generated into a folder that no container reads."""
    live = _normal(plan.cloud.config_directory)
    return kolla_run.config and not kolla_run.may_prepare and _normal(folder or live) != live


def _normal(folder: str) -> str:
    return posixpath.normpath(folder).strip("/")


def hidden_hosts(
    plan: Plan, kolla_run: KollaRunScope, command: Command, hidden: Collection[str]
) -> Iterator[Problem]:
    """Refuses a run in which Kolla would configure hosts that --limit keeps the hooks from."""
    groups = plan.groups
    at_stake = [*(groups.hypervisors if kolla_run.nova else ()), *groups.balancers, *groups.nodes]
    if not (kolla_run.config and (hosts := [h for h in dict.fromkeys(at_stake) if h in hidden])):
        return
    what = (
        f"it keeps the precheck from {truncated_list(hosts)}, where Kolla may ship Kerbside's"
        " config"
    )
    fix = "name hosts, or groups that are the same in Kayobe's inventory and in Kolla's"
    if not command.shares_options:
        fix = "this Kayobe doesn't pass --limit to Kolla, so use --kolla-limit in its place"
    yield Problem(what, "--limit", fix)


def evasions(command: Command) -> Iterator[Problem]:
    """Refuses the skipping of ``always``, which no hook outlasts, where Kolla isn't told of it."""
    if command.ships and "always" in command.skip_tags and not command.shares_options:
        what = "always turns the precheck off, and Kolla would still ship Kerbside's config"
        yield Problem(what, "--skip-tags", "take always out of the list")
