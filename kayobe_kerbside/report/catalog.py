"""Every check: its stable id, what it proves, and the checks that must have passed before it."""

from typing import NamedTuple


class Entry(NamedTuple):
    proves: str
    needs: tuple[str, ...] = ()


_NODE = (
    "kerbside.containers",
    "kerbside.database",
    "kerbside.schema",
    "kerbside.api",
    "kerbside.proxy",
)
_HYPERVISOR = ("nova.spice", "nova.base-url", "nova.console-address", "nova.restart", "nova.qemu")

CATALOG = {
    "host.reachable": Entry("Ansible reaches the host. One that it doesn't is a warning."),
    "kerbside.containers": Entry("The node's containers are running."),
    "balancer.proxysql": Entry("ProxySQL runs with Kerbside's present user and password."),
    "kerbside.database": Entry(
        "The node can log in to its database.", (*_NODE[:1], "balancer.proxysql")
    ),
    "kerbside.schema": Entry(
        "The schema is the one that this Kerbside and this mixin expect.", _NODE[:2]
    ),
    "kerbside.api": Entry("The node's API answers.", _NODE[:3]),
    "kerbside.proxy": Entry("The node's proxy completes a SPICE handshake over TLS.", _NODE[:4]),
    "kerbside.guard": Entry(
        "The node admits a login to the right instance alone. With no guard it is a warning.", _NODE
    ),
    "kerbside.logs": Entry("The node has room for its logs. A full disk is a warning.", _NODE[:1]),
    "kerbside.restart": Entry("The node runs on its staged config.", _NODE[:1]),
    "kerbside.agreement": Entry("The nodes have the same seed, CA and subject.", _NODE[:1]),
    "kerbside.clock": Entry("The node's clock is close enough for a one-minute password."),
    "nova.spice": Entry("The hypervisor's generated nova.conf has SPICE on."),
    "nova.base-url": Entry("It names the front door.", ("nova.spice",)),
    "nova.console-address": Entry("It gives an address that Kerbside can dial.", ("nova.spice",)),
    "nova.restart": Entry("The running nova_compute has those settings.", _HYPERVISOR[:3]),
    "nova.qemu": Entry("The hypervisor's QEMU has SPICE."),
    "nova.console-ports": Entry("Every guest's SPICE port is within kerbside_console_ports."),
    "nova.other-consoles": Entry(
        "None of Nova's own proxies leads to a screen. One that the site chose is a warning."
    ),
    "firewall.rules": Entry("The table's rules are in force, and will be after a reboot."),
    "firewall.open": Entry(
        "Every node reaches the hypervisor's console ports.", ("firewall.rules",)
    ),
    "firewall.closed": Entry("Another host is refused there.", ("firewall.rules",)),
    "firewall.nodes": Entry("Such a host is refused at a node's own ports.", ("firewall.rules",)),
    "balancer.config": Entry("HAProxy runs the mixin's current file."),
    "balancer.node": Entry(
        "Each load balancer reaches the node's three ports.", (*_NODE, "firewall.rules")
    ),
    "balancer.vip": Entry(
        "Each VIP answers on the three ports.", ("balancer.config", "firewall.rules")
    ),
    "horizon.button": Entry(
        "Horizon has the action Open desktop, and reaches Kerbside.", (*_NODE, "balancer.vip")
    ),
    "keystone.admin": Entry("The checks can log in to Keystone."),
    "nova.microversion": Entry("Nova offers microversion 2.99.", ("keystone.admin",)),
    "keystone.account": Entry("The service account logs in.", ("keystone.admin",)),
    "keystone.token-lookup": Entry(
        "It may look a console token up.", ("keystone.account", "nova.microversion")
    ),
    "keystone.groups": Entry("It may check the access group's members.", ("keystone.account",)),
    "keystone.privilege": Entry("It has no role but its own.", ("keystone.account",)),
    "keystone.sessions": Entry(
        "The catalog lists the API of sessions, and the account may name their instances.",
        ("keystone.account", "nova.microversion"),
    ),
    "keystone.revocation": Entry(
        "The account may see whether a user still has their access.", ("keystone.account",)
    ),
    "pools.scheduler": Entry("Each nova-scheduler runs the settings that pools need."),
    "pools.placement": Entry(
        "Nova and Placement agree on each pool's hosts.", ("nova.microversion",)
    ),
    "pools.drift": Entry(
        "Each pool is as declared. One not made yet is a warning.", ("pools.placement",)
    ),
    "profiles.stored": Entry(
        "The nodes' database has the site's profiles.", (*_NODE[:3], "keystone.admin")
    ),
    "profiles.enforced": Entry(
        "The node holds a viewer that ignores the profile to it.",
        ("kerbside.guard", "profiles.stored"),
    ),
    "profiles.novnc": Entry(
        "noVNC reaches no restricted project. One that it does is a warning.", ("profiles.stored",)
    ),
    "canary.boot": Entry(
        "An instance of our own starts on the hypervisor.", ("nova.microversion", *_HYPERVISOR)
    ),
    "canary.console": Entry("A plain member gets a spice-direct console for it.", ("canary.boot",)),
    "door.name": Entry("The console URL's name resolves, on the user's side.", ("canary.console",)),
    "door.port": Entry(
        "Its port answers.", ("door.name", "balancer.config", "balancer.vip", "firewall.rules")
    ),
    "door.tls": Entry("Its HTTPS certificate is trusted, where it is https.", ("door.port",)),
    "door.vv": Entry(
        "It returns a console file.",
        (
            "door.port",
            "door.tls",
            *_NODE,
            "kerbside.guard",
            "balancer.node",
            "keystone.account",
            "keystone.token-lookup",
            "keystone.sessions",
            "profiles.stored",
        ),
    ),
    "door.plaintext": Entry("The plaintext SPICE port answers, and demands TLS.", ("door.vv",)),
    "door.secure": Entry("The TLS SPICE port answers.", ("door.plaintext",)),
    "certificate.chain": Entry(
        "The file's CA vouches for the proxy's certificate.", ("door.secure", "kerbside.agreement")
    ),
    "certificate.subject": Entry(
        "The file's subject is the certificate's.", ("certificate.chain",)
    ),
    "certificate.names": Entry("The certificate covers the file's host.", ("certificate.chain",)),
    "certificate.days": Entry(
        "It is not near its end. Under 30 days is a warning.", ("door.secure",)
    ),
    "door.link": Entry(
        "The proxy answers a SPICE link.", ("certificate.subject", "certificate.days")
    ),
    "door.login": Entry("It accepts the file's password.", ("door.link", "kerbside.clock")),
    "door.main": Entry("The guest's first message arrives.", ("door.login", "firewall.open")),
    "door.picture": Entry("Its screen arrives, which proves the whole path.", ("door.main",)),
    "door.browser": Entry(
        "It also arrives over WebSocket. With no client for browsers it is a warning.",
        ("door.picture",),
    ),
    "canary.cleanup": Entry("The canary, its image and its flavor are gone again."),
}
