"""Who may have a desktop, and on what terms. Every way in asks ``decide``."""

import enum
import time
from typing import NamedTuple

from ...common.profile import Profile
from ...common.sessions import (
    ANYONE,
    EXPIRED,
    IDLE,
    IN_USE,
    NO_PROFILE,
    NOT_OWNER,
    REJECTED_LOGIN,
    REVOKED,
)
from . import declared
from .history import History
from .tables import CLOSING, EVENT, IS_OPEN, IS_WELCOME, ROW, Row

# How long a session lasts whose right to the desktop can't be checked again.
UNPROVEN_SECONDS = 3600
# Nova goes on trusting a Keystone token for this long, and so on giving its user URLs.
NOVAS_CACHE_SECONDS = 300
# A login that has used its file counts as sitting down for this long.
_ARRIVING_SECONDS = 15
_HOW = "Use Open desktop in the dashboard, or openstack console open."
_MAY_SIT = ROW.ended.is_(None) & IS_WELCOME
_WHO = ROW.id, ROW.user_id, ROW.user_name, ROW.started, ROW.seen

NO_USER, BARRED = "no-user", "barred"


class Standing(enum.Enum):
    ENTITLED = "Keystone says that they may open this project's desktops"
    UNPROVEN = "they have a URL, and either no login or one that the policy doesn't allow"
    REJECTED = "they showed a login, and Keystone doesn't accept it"


class Applicant(NamedTuple):
    standing: Standing
    user_id: str = ""
    # Whom they have agreed to displace: a session's ID, a user's, or ``ANYONE``.
    takes_over: str = ""


class Desktop(NamedTuple):
    occupants: tuple[Row, ...] = ()
    is_barred: bool = False  # Someone who was shut out may still hold a URL for it.
    profile: Profile | None = None  # None where it can't be known.
    owner_id: str = ""


class Terms(NamedTuple):
    seconds: int | None  # None lasts for as long as Keystone agrees.
    displaces: str


class Refusal(Exception):
    def __init__(self, reason: str, detail: str, session: str = "") -> None:
        """Takes as ``session`` the one that stands in the way."""
        super().__init__(detail)
        self.reason, self.session = reason, session


def decide(applicant: Applicant, desktop: Desktop, require_user: bool) -> Terms:
    """Gives the terms, or raises ``Refusal`` with a sentence for the applicant."""
    own = applicant.user_id or None
    others = [row for row in desktop.occupants if row.user_id != own]
    if applicant.standing is Standing.REJECTED:
        raise Refusal(REJECTED_LOGIN, "Keystone no longer accepts your login. Log in again.")
    require_profile(applicant, desktop)
    if applicant.standing is Standing.UNPROVEN:
        if require_user:
            raise Refusal(NO_USER, f"This cloud gives a console only to a known user. {_HOW}")
        if desktop.is_barred:
            what = "A session on this desktop has just been closed, so for now a URL isn't enough."
            raise Refusal(BARRED, f"{what} {_HOW}")
        if any(row.user_id for row in others):
            raise Refusal(IN_USE, f"Someone is on this desktop, and a URL can't take it. {_HOW}")
        return Terms(UNPROVEN_SECONDS, "")
    for row in others:
        if applicant.takes_over not in {ANYONE, row.id, row.user_id or row.id}:
            since = time.strftime("%Y-%m-%d %H:%M", time.gmtime(row.started or row.seen))
            who = row.user_name or "Someone who didn't log in"
            raise Refusal(IN_USE, f"{who} has been on this desktop since {since} UTC.", row.id)
    return Terms(None, next((row.user_id or row.id for row in others), ""))


def require_profile(applicant: Applicant, desktop: Desktop) -> Profile:
    """Gives the desktop's profile, if that admits them. It is asked again at each beat."""
    if (profile := desktop.profile) is None:
        what = "The rules for this instance's project aren't known, so it has no desktop for now."
        raise Refusal(NO_PROFILE, f"{what} Tell your cloud's operator.")
    if profile.is_restricted and applicant.standing is not Standing.ENTITLED:
        raise Refusal(NO_USER, f"This project gives a console only to a known user. {_HOW}")
    if profile.owner_only and applicant.user_id != (desktop.owner_id or None):
        raise Refusal(NOT_OWNER, "In this project, only the user who made an instance may open it.")
    return profile


def overdue(profile: Profile, started: float, last_input: float) -> str:
    """Gives the reason for which a session has to end by now, if it has."""
    now = time.time()
    if profile.max_hours and now >= started + profile.max_hours * 3600:
        return EXPIRED
    is_idle = profile.idle_minutes and now >= max(started, last_input) + profile.idle_minutes * 60
    return IDLE if is_idle else ""


def limits(profile: Profile) -> str:
    """Says in a few words when ``overdue`` will end a session."""
    amounts = (profile.idle_minutes, "min idle"), (profile.max_hours, "h")
    after = " or ".join(f"{amount} {unit}" for amount, unit in amounts if amount)
    return after and f"closes after {after}"


def applicant_of(row: Row) -> Applicant:
    standing = Standing.ENTITLED if row.user_id and not row.expires else Standing.UNPROVEN
    return Applicant(standing, row.user_id, row.displaces)


class Admissions:
    """Gives ``decide`` the site's settings, and the desktop as the record has it."""

    def __init__(self, history: History, require_user: bool, token_seconds: int) -> None:
        """Takes as ``token_seconds`` how long Nova's URLs live."""
        self._history, self._require_user = history, require_user
        self._token_seconds = token_seconds

    def admit(self, applicant: Applicant, desktop: Desktop) -> Terms:
        return decide(applicant, desktop, self._require_user)

    def admit_again(self, row: Row) -> Profile:
        """Decides again at each login, since someone may have sat down, or the profile changed."""
        desktop = self.desktop(row.source, row.server_id, row.project_id, row.owner_id, row.id)
        if not row.started:  # A viewer that was sent back has the desktop already.
            self.admit(applicant_of(row), desktop)
        return require_profile(applicant_of(row), desktop)

    def desktop(
        self, source: str, server_id: str, project_id: str, owner_id: str, apart_from: str = ""
    ) -> Desktop:
        now = time.time()
        here = ROW.source == source, ROW.server_id == server_id, ROW.id != apart_from
        is_arriving = (ROW.claim != "") & (ROW.seen > now - _ARRIVING_SECONDS)
        since = now - self._token_seconds
        with self._history.transaction() as history:
            occupants = history.find(*here, _MAY_SIT, IS_OPEN | is_arriving, only=_WHO)
            is_barred = history.has_event(
                EVENT.server_id == server_id,
                EVENT.time > since - NOVAS_CACHE_SECONDS,
                EVENT.reason.in_([REVOKED, REJECTED_LOGIN])
                | ((EVENT.kind == CLOSING) & (EVENT.time > since)),
            )
            profile = declared.profiles_of(history, [project_id]).get(project_id)
        return Desktop(tuple(occupants), is_barred, profile, owner_id)
