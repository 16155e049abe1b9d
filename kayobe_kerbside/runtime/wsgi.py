"""Kerbside's API behind our middleware. gunicorn loads this once, before it forks."""

from .front import Application, Front
from .upstream import fit


def _kerbsides() -> Application:
    fit.check()
    from .upstream import api

    return api.adapted()


application = Front(_kerbsides())
