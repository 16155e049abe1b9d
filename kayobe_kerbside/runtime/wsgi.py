"""Kerbside's API behind our middleware. gunicorn loads this once, before it forks."""

from functools import partial

from ..common.sessions import REVOKED
from . import chores, settings
from .api.middleware import Front
from .upstream import compatibility


def _whole() -> Front:
    compatibility.check()
    from .api import routes
    from .browser.routes import Browser
    from .upstream import api, issuing

    sessions = routes.application(issuing.HISTORY, issuing.tell_to_end, issuing.FILE_SECONDS)
    browser = Browser(settings.options(), int(settings.option("vdi_secure_port")), issuing.HISTORY)
    return Front(api.adapted(), sessions, browser)


def follow_keystone() -> None:
    """Starts the rechecks in a worker. They run in the API, so that no desktop's bytes wait."""
    from .sessions import recheck
    from .upstream import issuing, web_login

    revoke = partial(issuing.tell_to_end, reason=REVOKED)
    rounds = recheck.Recheck(issuing.HISTORY, revoke, web_login.WEB_UI, issuing.FILE_SECONDS)
    chores.every(recheck.LOOK_SECONDS, rounds.run_if_due, "The sessions couldn't be checked")


application = _whole()
