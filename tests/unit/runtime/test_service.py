"""The API of sessions, on the mixin's own policy. The lab's tests have the real Keystone."""

import re
import time
from types import SimpleNamespace

import pytest
from harness.paths import ROOT
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from werkzeug.test import Client

from kayobe_kerbside.plan.sessions import POLICY
from kayobe_kerbside.runtime import settings as files
from kayobe_kerbside.runtime.api import access_rules, routes
from kayobe_kerbside.runtime.cloud import keystone, policy
from kayobe_kerbside.runtime.cloud.keystone import Caller
from kayobe_kerbside.runtime.sessions.lifecycle import Lifecycle
from kayobe_kerbside.runtime.sessions.logins import Login
from kayobe_kerbside.runtime.sessions.tables import ROW

MEMBER, READER, HELPER = "ann member sales", "rob reader sales", "hal kerbside-helpdesk desk"


def caller(token):
    name, role, project = token.split()
    return Caller(
        name, {"user_id": name, "project_id": project}, {each: each for each in role.split("+")}, 0
    )


@pytest.fixture(autouse=True)
def _the_mixins_policy(monkeypatch):
    monkeypatch.setattr(files, "path", lambda _: ROOT / "environments/kerbside" / POLICY)
    policy._enforcer.cache_clear()


@pytest.fixture
def ask(history, monkeypatch):
    monkeypatch.setattr(keystone, "of_this_cloud", lambda: SimpleNamespace(identify=caller))
    for id, project, user, ended in [
        ("past", "sales", "ann", 1000),
        ("ours", "sales", "ann", None),
        ("theirs", "legal", "bob", None),
    ]:
        names = {"user_id": user, "user_name": user, "server_id": id, "server_name": "desk"}
        history.add(
            id, project_id=project, project_name=project.title(), started=1, ended=ended, **names
        )

    def tell_to_end(rows, reason, by):
        Lifecycle(history, "a").close(rows, reason, by)
        history.set(ROW.reason != "", ended=int(time.time()))

    client = Client(routes.application(history, tell_to_end, 60))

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
        (MEMBER, {"ended": "banana"}, 400),
        (MEMBER, {"user": "\t"}, 400),
        (MEMBER, {"until": "1970-01-01T00:00:01"}, "ours past"),
        (MEMBER, {"until": "1970-01-01T00:00:00"}, ""),
        (MEMBER, {"project": "sales"}, "ours"),
        (MEMBER, {"project": "legal"}, 403),
        (HELPER, {"project": "legal"}, "theirs"),
        (HELPER, {"project": "Sales", "ended": "1"}, "past"),
        (HELPER, {"project": "nowhere"}, ""),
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
        (MEMBER, {"user": " "}, 400),
        (MEMBER, {"ids": []}, 400),
        (MEMBER, {"user": "ann", "all_projects": "banana"}, 400),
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
KEYS = st.sampled_from(
    ["server", "user", "ids", "all_projects", "since", "until", "project", "limit", "marker"]
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(body=st.dictionaries(KEYS, ANY), query=st.dictionaries(KEYS, st.text()))
def test_no_request_of_a_stranger_finds_a_session_or_a_fault(ask, body, query):
    stranger = "eve member elsewhere"
    assert {ask(stranger, "/close", body), ask(stranger, **query)} <= {"", 400, 403}


@pytest.mark.parametrize(
    ("token", "unlisted", "listed", "entitled"),
    [
        (MEMBER, [], ["member"], True),
        (MEMBER, [], ["reader"], False),
        (MEMBER, ["member"], [], True),
        (READER, [], ["reader", "member"], False),
        ("ann member legal", [], ["member"], False),
        ("root admin elsewhere", [], ["admin"], True),
        (HELPER, [], ["kerbside-helpdesk"], False),
        ("dot kerbside-desktop+reader sales", [], ["kerbside-desktop", "reader"], True),
        ("dot kerbside-desktop+reader sales", [], ["reader"], False),
        ("dot kerbside-desktop+reader legal", [], ["kerbside-desktop", "reader"], False),
    ],
)
def test_a_stored_login_has_the_roles_that_it_had_and_still_has(token, unlisted, listed, entitled):
    login = Login.from_text(Login(caller(token), unlisted=unlisted).as_text())
    assert login.is_entitled("sales", listed) == entitled


@given(
    st.lists(st.sampled_from(["/", "a", ".", "*/", "**/", "{id}"]), max_size=5),
    st.text("/a.b", max_size=7),
)
def test_an_access_rules_path_means_what_keystone_says(parts, path):
    meanings = {"*/": "[^/]+/", "**/": ".*/", "{id}": "[^/]+", ".": r"\."}
    expected = re.fullmatch("".join(meanings.get(part, part) for part in parts), path)
    assert access_rules.matches("".join(parts), path) == bool(expected)


def test_an_access_rule_that_would_stall_a_regular_expression_is_answered():
    assert not access_rules.matches("**/" * 80 + "x", "/" * 4000)


def test_until_leaves_out_no_session_that_began_by_then(ask, history):
    for number, (started, ended) in enumerate(
        [(5000, 99_000), (9000, 9001), (4990, 9500), (20_000, 20_001), (30_000, None)]
    ):
        history.add(f"s{number}", project_id="sales", started=started, ended=ended)
    assert ask(MEMBER, since="1970-01-01T01:00:00", until="1970-01-01T01:30:00") == "s2 s0 ours"
