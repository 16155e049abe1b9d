"""A Keystone domain whose users are in a real LDAP directory."""

from harness import cloud, hosts, network, staff
from harness.shell import wait_until

USER = "ldap.user"
_HOME = "/var/lib/ldap/lab"
_SUFFIX = "dc=example,dc=test"
_START = f"systemd-run --collect --unit=directory slapd -d0 -f {_HOME}/slapd.conf"
_SLAPD = f"""\
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/inetorgperson.schema
moduleload /usr/lib/ldap/back_mdb.so
database mdb
suffix {_SUFFIX}
directory {_HOME}
"""
_ENTRIES = f"""\
dn: {_SUFFIX}
objectClass: domain
dc: example

dn: cn={USER},{_SUFFIX}
objectClass: inetOrgPerson
cn: {USER}
sn: {USER}
userPassword: {staff.PASSWORD}
"""
_DOMAINS = """\
[identity]
domain_specific_drivers_enabled = true
domain_configurations_from_database = true
cache_time = 5
[token]"""


def domain(lab):
    lab.callback(lab.on, "client", f"systemctl stop directory; rm -r {_HOME}")
    (home := hosts.disk("client") / _HOME.lstrip("/")).mkdir()
    (home / "slapd.conf").write_text(_SLAPD)
    hosts.on("client", "slapadd", "-f", f"{_HOME}/slapd.conf", input=_ENTRIES)
    lab.on("client", _START)

    [conf] = lab.on("controller0", "ls /etc/kolla/keystone*/keystone.conf | head -1").split()
    lab.callback(_restart_keystone, lab)
    lab.edit("controller0", conf, "[token]", _DOMAINS)
    _restart_keystone(lab)

    identity = lab.admin.identity
    made = identity.create_domain(name="directory")
    lab.callback(identity.delete_domain, made)
    lab.callback(identity.update_domain, made, is_enabled=False)
    ldap = {"url": f"ldap://{network.internal('client')}", "suffix": _SUFFIX}
    ldap |= {"user_tree_dn": _SUFFIX, "group_tree_dn": _SUFFIX}
    config = {"identity": {"driver": "ldap"}, "ldap": ldap}
    identity.put(f"/domains/{made.id}/config", json={"config": config}, raise_exc=True)
    return made


def start_without_its_user(lab):
    change = f"dn: cn={USER},{_SUFFIX}\nchangetype: delete\n"
    hosts.on("client", "slapmodify", "-f", f"{_HOME}/slapd.conf", input=change)
    lab.on("client", _START)


def _restart_keystone(lab):
    cloud.standin("controller0", "up", "keystone")
    ask = "curl", "-fs", f"http://{network.internal('vip')}:5000/v3"
    wait_until(lambda: hosts.works("client", *ask), "HAProxy to take Keystone back")
