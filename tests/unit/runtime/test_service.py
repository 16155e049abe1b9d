"""The API of sessions, on the mixin's own policy. The lab's tests have the real Keystone."""

import time

import pytest
from harness.paths import ROOT
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from keystoneauth1 import access
from werkzeug.test import Client

from kayobe_kerbside.plan.sessions import POLICY
from kayobe_kerbside.runtime import settings as files
from kayobe_kerbside.runtime.history import ROW
from kayobe_kerbside.runtime.service import callers, routes, rules

MEMBER, READER, HELPER = "ann member sales", "rob reader sales", "hal kerbside-helpdesk desk"


def caller(token):
    name, role, project = token.split()
    domain = {"domain": {"id": "default"}}
    user, scope = {"id": name, "name": name} | domain, {"id": project} | domain
    return access.create(
        body={"token": {"user": user, "project": scope, "roles": [{"name": role}]}}
    )


@pytest.fixture
def ask(history, monkeypatch):
    monkeypatch.setattr(callers, "identify", caller)
    monkeypatch.setattr(files, "path", lambda _: ROOT / "environments/kerbside" / POLICY)
    rules._enforcer.cache_clear()
    now = int(time.time())
    for id, project, user, ended in [
        ("past", "sales", "ann", 1000),
        ("ours", "sales", "ann", None),
        ("theirs", "legal", "bob", None),
    ]:
        names = {"user_id": user, "user_name": user, "server_id": id, "server_name": "desk"}
        history.add(id, project_id=project, **names)
        history.set(ROW.id == id, started=1, ended=ended)

    def terminate(row):
        history.set(ROW.id == row.id, ended=now, reason="closed")

    client = Client(routes.application(history, terminate, 150))

    def ask(token, path="", body=None, **query):
        method, headers = "GET" if body is None else "POST", {"X-Auth-Token": token}
        reply = client.open(
            f"/v1/sessions{path}", method=method, headers=headers, json=body, query_string=query
        )
        if reply.status_code != 200:
            return reply.status_code
        return " ".join(row["id"] for row in reply.json["sessions"])

    return ask


@pytest.mark.parametrize(
    ("token", "query", "answer"),
    [
        (MEMBER, {}, "ours"),
        (MEMBER, {"ended": "True"}, "past"),
        (MEMBER, {"since": "1970-01-01T00:16:40Z"}, "ours past"),
        (MEMBER, {"since": "1970-01-01T00:16:41"}, "ours"),
        (MEMBER, {"user": "bob"}, ""),
        (MEMBER, {"server": "%"}, ""),
        (MEMBER, {"all_projects": "yes"}, 403),
        (MEMBER, {"marker": "theirs"}, 403),
        (MEMBER, {"limit": "0"}, 400),
        (MEMBER, {"since": "Tuesday"}, 400),
        (READER, {}, 403),
        (HELPER, {}, ""),
        (HELPER, {"all_projects": "true"}, "theirs ours"),
        (HELPER, {"all_projects": "true", "marker": "theirs"}, "ours"),
    ],
)
def test_each_caller_lists_what_is_theirs(ask, token, query, answer):
    assert ask(token, **query) == answer


@pytest.mark.parametrize(
    ("token", "body", "answer"),
    [
        (MEMBER, {"server": "desk"}, "ours"),
        (MEMBER, {"ids": ["ours", "theirs"]}, 403),
        (MEMBER, {"user": ""}, 400),
        (MEMBER, {"user": "ann", "server": "desk"}, 400),
        (MEMBER, {}, 400),
        (READER, {"ids": ["ours"]}, 403),
        (HELPER, {"ids": ["theirs"]}, "theirs"),
        (HELPER, {"user": "bob", "all_projects": True}, "theirs"),
        (HELPER, {"server": "desk", "all_projects": True}, 409),
    ],
)
def test_closing_ends_all_that_was_asked_or_nothing(ask, history, token, body, answer):
    assert ask(token, "/close", body) == answer
    closed = [row.id for row in history.find(ROW.closed_by != "")]
    assert closed == ([answer] if isinstance(answer, str) else [])


ANY = st.recursive(st.none() | st.booleans() | st.integers() | st.text(st.characters()), st.lists)
KEYS = st.sampled_from(["server", "user", "ids", "all_projects", "since", "limit", "marker"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(body=st.dictionaries(KEYS, ANY), query=st.dictionaries(KEYS, st.text()))
def test_no_request_of_a_stranger_finds_a_session_or_a_fault(ask, body, query):
    stranger = "eve member elsewhere"
    assert {ask(stranger, "/close", body), ask(stranger, **query)} <= {"", 400, 403}
