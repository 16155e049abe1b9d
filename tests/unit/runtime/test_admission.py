"""Who gets a desktop, and how often a URL gives a file."""

import time

import pytest

from kayobe_kerbside.common.profile import Profile
from kayobe_kerbside.runtime.sessions import declared, urls
from kayobe_kerbside.runtime.sessions.admission import (
    Admissions,
    Applicant,
    Refusal,
    Standing,
    overdue,
)
from kayobe_kerbside.runtime.sessions.lifecycle import Lifecycle

ENTITLED, UNPROVEN, REJECTED = Standing
TOKEN_SECONDS = 60


def answer(history, applicant, require_user=False, project="sales"):
    admissions = Admissions(history, require_user, TOKEN_SECONDS)
    try:
        return tuple(admissions.admit(applicant, admissions.desktop("kolla", "vm", project, "ann")))
    except Refusal as refusal:
        return refusal.reason


@pytest.mark.parametrize(
    ("occupant", "applicant", "expected"),
    [
        (None, Applicant(ENTITLED, "ann"), (None, "")),
        (None, Applicant(UNPROVEN), (3600, "")),
        (None, Applicant(REJECTED), "rejected-login"),
        ("ann", Applicant(ENTITLED, "ann"), (None, "")),
        ("bob", Applicant(ENTITLED, "ann"), "in-use"),
        ("bob", Applicant(ENTITLED, "ann", "any"), (None, "bob")),
        ("bob", Applicant(ENTITLED, "ann", "theirs"), (None, "bob")),
        ("bob", Applicant(ENTITLED, "ann", "an earlier session"), "in-use"),
        ("bob", Applicant(UNPROVEN, "", "any"), "in-use"),
        ("bob", Applicant(UNPROVEN, "ann", "any"), "in-use"),
        ("", Applicant(ENTITLED, "ann"), "in-use"),
        ("", Applicant(ENTITLED, "ann", "any"), (None, "theirs")),
        ("", Applicant(UNPROVEN), (3600, "")),
    ],
)
def test_each_applicant_gets_their_terms_or_a_reason(history, occupant, applicant, expected):
    if occupant is not None:
        history.add("theirs", source="kolla", server_id="vm", user_id=occupant, started=1)
    history.add("elsewhere", source="kolla", server_id="other", user_id="cat", started=1)
    assert answer(history, applicant) == expected


def test_a_site_that_requires_a_user_takes_no_unproven_one(history):
    assert answer(history, Applicant(UNPROVEN, "ann"), require_user=True) == "no-user"
    assert answer(history, Applicant(ENTITLED, "ann"), require_user=True) == (None, "")


@pytest.mark.parametrize(
    ("kind", "reason", "seconds"),
    [("closing", "closed", 60), ("closing", "revoked", 360), ("refusal", "rejected-login", 360)],
)
def test_a_bare_url_is_barred_for_as_long_as_a_leaver_may_hold_one(
    history, monkeypatch, kind, reason, seconds
):
    monkeypatch.setattr(time, "time", lambda: 1000)
    history.note(kind, server_id="vm", reason=reason)
    history.note("refusal", server_id="vm", reason="used-url")
    monkeypatch.setattr(time, "time", lambda: 1000 + seconds - 1)
    assert answer(history, Applicant(UNPROVEN)) == "barred"
    assert answer(history, Applicant(ENTITLED, "ann")) == (None, "")
    monkeypatch.setattr(time, "time", lambda: 1000 + seconds)
    assert answer(history, Applicant(UNPROVEN)) == (3600, "")


def test_someone_who_is_still_logging_in_is_not_displaced(history):
    for name in ("ann", "bob"):
        history.add(name, source="kolla", server_id="vm", user_id=name)
    node, admissions = Lifecycle(history, "a"), Admissions(history, False, TOKEN_SECONDS)
    admissions.admit_again(node.claim("ann", "1", ""))
    with pytest.raises(Refusal, match="has been on this desktop"):
        admissions.admit_again(node.claim("bob", "2", ""))


@pytest.mark.parametrize("fate", ["delivered", "opened", "lost"])
def test_a_url_gives_another_file_only_in_place_of_one_that_was_lost(history, monkeypatch, fate):
    monkeypatch.setattr(urls, "SENDING_SECONDS", 0)
    url, node = urls.Url(history, "the token"), Lifecycle(history, "a")
    url.give("first")
    if fate == "lost":
        url.give("second")
        node.claim("second", "ref", "")
        with pytest.raises(Refusal, match="revoked"):
            node.claim("first", "ref", "")
    else:
        url.mark_delivered() if fate == "delivered" else node.claim("first", "ref", "")
        with pytest.raises(Refusal, match="already"):
            url.give("second")
        assert [(row.id, row.reason) for row in history.find()] == [("first", "")]


@pytest.mark.parametrize(
    ("profile", "applicant", "expected"),
    [
        (Profile("a name alone"), Applicant(UNPROVEN), (3600, "")),
        (Profile("p", idle_minutes=5), Applicant(UNPROVEN, "ann"), "no-user"),
        (Profile("p", usb=False), Applicant(UNPROVEN), "no-user"),
        (Profile("p", usb=False), Applicant(ENTITLED, "bob"), (None, "")),
        (Profile("p", owner_only=True), Applicant(ENTITLED, "bob", "any"), "not-owner"),
        (Profile("p", owner_only=True), Applicant(ENTITLED, "ann"), (None, "")),
    ],
)
def test_a_projects_profile_or_the_default_says_who_may_come(
    history, declare, profile, applicant, expected
):
    declare(sales=profile)
    assert (answer(history, applicant), answer(history, applicant, project="legal")[1]) == (
        expected,
        "",
    )
    declare(profile, legal=Profile("open"))
    assert (answer(history, applicant), answer(history, applicant, project="legal")[1]) == (
        expected,
        "",
    )


def test_no_desktop_is_given_while_its_profile_cannot_be_known(history, declare):
    ann = Applicant(ENTITLED, "ann")
    assert answer(history, ann, project="") == (None, "")
    declare(legal=Profile("p", files=False))
    assert answer(history, ann, project="") == "no-profile"
    declared.replace(history, {"node": {"a": ""}})
    assert answer(history, ann) == "no-profile"


@pytest.mark.parametrize(
    ("age", "quiet", "reason"),
    [
        (59, 59, ""),
        (61, 61, "idle"),
        (3000, 59, ""),
        (3000, 61, "idle"),
        (3601, 0, "expired"),
        (9, 900, ""),
    ],
)
def test_a_session_is_overdue_by_its_last_input_or_its_start(age, quiet, reason):
    times = time.time() - age, time.time() - quiet
    assert overdue(Profile("p", idle_minutes=1, max_hours=1), *times) == reason
    assert overdue(Profile("p"), *times) == ""
