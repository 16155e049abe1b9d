"""Keystone's real mapping of federated users. A header stands in for the identity provider."""

import requests
from harness import network, staff, user
from keystoneauth1.identity import v3

from kayobe_kerbside.api import login

KEYSTONE = f"http://{network.internal('vip')}:5000/v3"


def provider(lab, group):
    """All of its users are mapped to the group."""
    identity = lab.admin.identity
    rule = {
        "remote": [{"type": "HTTP_X_LAB_USER"}],
        "local": [{"user": {"name": "{0}"}}, {"group": {"id": group.id}}],
    }
    made = identity.create_identity_provider(id="campus", is_enabled=True, domain_id="default")
    lab.callback(identity.delete_identity_provider, made)
    lab.callback(identity.delete_mapping, identity.create_mapping(id="campus", rules=[rule]))
    identity.create_federation_protocol("campus", id="mapped", mapping_id="campus")


def log_in(name):
    url = f"{KEYSTONE}/OS-FEDERATION/identity_providers/campus/protocols/mapped/auth"
    token = requests.post(url, headers={"X-Lab-User": name}, timeout=30).headers["X-Subject-Token"]
    auth = v3.Token(KEYSTONE, token, project_name=staff.PROJECT, project_domain_id="default")
    return login.connect(auth, user.connect().session.verify, "internal", "RegionOne")
