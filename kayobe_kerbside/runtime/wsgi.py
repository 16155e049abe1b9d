"""Kerbside's API behind our middleware. gunicorn loads this once, before it forks."""

from .front import Front
from .upstream import fit


def _whole() -> Front:
    fit.check()
    from .service import routes
    from .upstream import api, issuing

    sessions = routes.application(issuing.HISTORY, issuing.terminate, issuing.USABLE_SECONDS)
    return Front(api.adapted(), sessions)


application = _whole()
