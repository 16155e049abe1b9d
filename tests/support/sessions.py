"""The front door's HTTP, and the record of sessions, as a test sees them."""

import json
from pathlib import Path

import pytest
import requests
from harness import cloud, desktop, hosts, staff, user
from harness.shell import wait_until

from kayobe_kerbside.agent import node
from kayobe_kerbside.common.sockets import Fault
from tests.support.lab import DOOR, LOGS, PASSWORD

REVOKED_SECONDS = 120


def connected(lab, console_file, origin="client"):
    with user.inside(origin):
        return lab.enter_context(desktop.from_file(console_file))


def is_refused(lab, console_file, origin="client"):
    try:
        connected(lab, console_file, origin)
    except Fault:
        return True
    return False


def give(lab, account, role, project=staff.PROJECT):
    identity = lab.admin.identity
    identity.assign_project_role_to_user(
        identity.find_project(project), account, identity.find_role(role)
    )


def colleague(lab, name):
    """Another member of the staff's project, logged in."""
    give(lab, lab.user(name), "member")
    return user.connect(name, PASSWORD, staff.PROJECT)


def fetch(url, token="", **query):
    return requests.get(url, query, headers={"X-Auth-Token": token} if token else {}, timeout=60)


def file_of(who, server):
    """As the button and the command get it."""
    reply = fetch(user.console_url(who, server.id), who.session.get_token())
    assert reply.ok, reply.text
    return reply.text


def api(token, path="", body=None, **query):
    reply = requests.request(
        "POST" if body else "GET",
        f"{DOOR}/v1/sessions{path}",
        headers={"X-Auth-Token": token},
        params=query,
        json=body,
        timeout=30,
    )
    return reply.status_code, reply.json()


def listed(lab, server, **query):
    token = lab.admin.session.get_token()
    return api(token, all_projects=True, server=server.id, **query)[1]["sessions"]


def shown(lab, id):
    return api(lab.admin.session.get_token(), f"/{id}")[1]


def await_end(lab, id, seconds=10):
    wait_until(lambda: shown(lab, id)["session"]["ended_at"], "the session's end", seconds)
    return shown(lab, id)["session"]


def logged(lab, text):
    read = f"cat {LOGS} | grep -F {text} | grep -F '\"event\"' || true"
    lines = "".join(lab.on(each, read) for each in hosts.CONTROLLERS).splitlines()
    return [json.loads(line[line.index("{") :]) for line in lines]


def ask_node(lab, command):
    """The node that holds the one open session, as a deploy asks it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(node, "SHARED", Path(f"/proc/{hosts.pid(lab.holder())}/root{node.SHARED}"))
        return node.ask(command)


def let_a_tokens_life_pass():
    """So that an instance on which a session was closed takes a bare URL again."""
    cloud.sql("UPDATE kerbside.mixin_events SET time = time - 1000", check=False)
