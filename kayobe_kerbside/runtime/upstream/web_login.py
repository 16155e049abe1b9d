"""Makes the web UI's cookie follow Keystone. Kerbside itself trusts one for its whole hour."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from flask_jwt_extended import decode_token
from jwt import ExpiredSignatureError, PyJWTError
from kerbside import api
from kerbside.config import config

from .. import settings
from ..cloud.keystone import Caller, KeystoneReader
from ..sessions.logins import WebUi

# For how long Keystone's answer about a cookie is believed.
TRUSTED_SECONDS = 20

WEB_UI = WebUi(
    KeystoneReader(
        {
            "url": config.KEYSTONE_AUTH_URL,
            "verify": config.KEYSTONE_AUTH_VERIFY,
            "username": config.KEYSTONE_SERVICE_AUTH_USER,
            "password": config.KEYSTONE_SERVICE_AUTH_PASSWORD,
            "project_name": config.KEYSTONE_SERVICE_AUTH_PROJECT,
            "user_domain_id": config.KEYSTONE_SERVICE_AUTH_USER_DOMAIN_ID,
            "project_domain_id": config.KEYSTONE_SERVICE_AUTH_PROJECT_DOMAIN_ID,
        }
    ),
    config.KEYSTONE_ACCESS_GROUP,
    "default" if settings.options().login_project else None,
)


def install() -> None:
    api.jwt.token_in_blocklist_loader(_check)
    api.Auth.delete = _revoking(api.Auth.delete)


def _check(_header: object, claims: Mapping[str, Any]) -> bool:
    answers = _answers(int(time.monotonic() // TRUSTED_SECONDS))
    if claims["jti"] not in answers:
        answers[claims["jti"]] = _operator(claims)
    if not (user := answers[claims["jti"]]):
        # For this error alone, Kerbside drops the cookie and shows its login page.
        raise ExpiredSignatureError("Keystone no longer accepts this login")
    api.flask.g.web_user = user
    return False


@lru_cache(1)
def _answers(_period: int) -> dict[str, Caller | None]:
    """Keeps Keystone's answers, by each cookie's ID."""
    return {}


def _operator(claims: Mapping[str, Any]) -> Caller | None:
    groups = [WEB_UI]
    if claims.get("kerbside_admin"):
        groups.append(WEB_UI._replace(group=config.KEYSTONE_ADMIN_GROUP))
    user = WEB_UI.keystone.identify(claims["openstack_token"])
    return user if user and all(group.admits(user.id) for group in groups) else None


def _revoking(log_out: Callable[..., Any]) -> Callable[..., Any]:
    """Revokes the Keystone token inside the cookie, which every node then learns."""

    def delete(resource: Any) -> Any:
        request = api.flask.request
        bearer = request.authorization and request.authorization.token
        for given in filter(None, (bearer, request.cookies.get("access_token_cookie"))):
            with suppress(PyJWTError):
                WEB_UI.keystone.revoke(decode_token(given)["openstack_token"])
        return log_out(resource)

    return delete
