"""What happens before a console file is handed out, whichever way it was asked for."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from keystoneauth1 import exceptions

from ...common.sessions import NO_INSTANCE, PAUSED, USED_URL
from .. import log
from ..cloud import clouds, keystone, nova
from ..cloud.keystone import Caller
from ..log import LOG
from . import logins
from .admission import Admissions, Applicant, Refusal, Standing, limits, require_profile
from .lifecycle import WHOSE, Lifecycle
from .logins import Login
from .urls import Url


class FileRequest(NamedTuple):
    source: str
    server_id: str
    url: Url | None = None
    token: str = ""  # Keystone's, if one came with the URL.
    web_user: Caller | None = None
    take_over: str = ""
    is_check: bool = False  # It is given a file that opens nothing, and so displaces nobody.


class Issuer:
    def __init__(self, lifecycle: Lifecycle, admissions: Admissions) -> None:
        self._lifecycle, self._admissions = lifecycle, admissions

    def admit(self, request: FileRequest) -> tuple[dict[str, Any], str]:
        """Returns what ``record`` is to store, and its limits in words.

        Raises ``Refusal`` or ``Unavailable``.
        """
        session: dict[str, Any] = {"source": request.source, "server_id": request.server_id}
        with self._recording_refusals(request, session):
            if request.url:
                request.url.require_unused()
            with _asking("Keystone"):
                caller = request.web_user or _identify(request.token)
            session |= {"user_id": caller.id, "user_name": caller.name} if caller else {}
            with _asking("Nova"):
                session |= _names(request)
            with _asking("Keystone"):
                login = caller and _login(request, caller, session.get("project_id", ""))
            standing = Standing.REJECTED if request.token and not caller else Standing.UNPROVEN
            applicant = Applicant(
                Standing.ENTITLED if login else standing,
                session.get("user_id", ""),
                request.take_over,
            )
            whose = session.get("project_id", ""), session.get("owner_id", "")
            desktop = self._admissions.desktop(request.source, request.server_id, *whose)
            terms = self._admissions.admit(
                applicant, desktop._replace(occupants=()) if request.is_check else desktop
            )
        now, profile = int(time.time()), require_profile(applicant, desktop)
        session |= {
            "login": login and login.as_text(),
            "displaces": terms.displaces,
            "expires": terms.seconds and now + terms.seconds,
            "checked": now,
            "profile": profile.name,
        }
        return session, limits(profile)

    def record(self, request: FileRequest, id: str, session: Mapping[str, Any]) -> None:
        """A file that isn't recorded opens nothing. Raises ``Refusal``."""
        with self._recording_refusals(request, session):
            (request.url.give if request.url else self._lifecycle.history.add)(id, **session)

    @contextmanager
    def _recording_refusals(self, request: FileRequest, known: Mapping[str, Any]) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            if not request.is_check:
                id = refusal.session if refusal.reason == USED_URL else ""
                whose = {name: known[name] for name in WHOSE if name in known}
                self._lifecycle.refuse(refusal, id, request.server_id, **whose)
            raise


def _identify(token: str) -> Caller | None:
    return keystone.of_this_cloud().identify(token) if token else None


def _login(request: FileRequest, caller: Caller, project_id: str) -> Login | None:
    if request.web_user:
        return Login(caller, by_web_ui=True)
    return logins.entitled(keystone.of_this_cloud(), caller, project_id)


def _names(request: FileRequest) -> dict[str, str]:
    """Asks Nova for the instance's. Another cloud's account need not be allowed to list them."""
    own, *_ = sources = clouds.sources()
    source = next(each for each in sources if each["source"] == request.source)
    try:
        found = nova.names_of(source, request.server_id)
    except nova.Paused:
        raise Refusal(PAUSED, "This instance is paused. Resume it, and then try again.") from None
    except exceptions.Forbidden:
        if source is own:
            raise
        return {}
    if source is own and not found:
        raise Refusal(NO_INSTANCE, "Nova lists no such instance.")
    return found


@contextmanager
def _asking(service: str) -> Iterator[None]:
    try:
        yield
    except exceptions.ClientException as error:
        LOG.warning(f"{service} couldn't be asked about a console: {log.reason(error)}")
        if isinstance(error, (exceptions.Unauthorized, exceptions.Forbidden)):
            raise  # Kerbside's reply names the error, and validation knows the fix for each.
        raise clouds.Unavailable(f"The API of {service} doesn't answer") from None
