"""One click: asks Nova as the logged-in user, fetches the file, and hands it to the browser."""

from __future__ import annotations

import json
from typing import Any
from urllib.parse import quote, urlencode

from django import shortcuts, urls
from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.core import signing
from django.http import HttpResponse
from django.template import engines
from django.utils.cache import add_never_cache_headers
from django.utils.http import content_disposition_header, url_has_allowed_host_and_scheme
from horizon import Horizon, exceptions, messages
from openstack_dashboard.api import base

from ..common import handout
from ..common.handout import NoConsole
from ..common.sessions import SERVICE_TYPE, TAKE_OVER
from ..common.sockets import Fault
from . import door
from .middleware import LOG

NOVA_SECONDS = 15
SILENT = "The desktop service doesn't answer. Try again in a minute, or tell your cloud's operator."
# The browser has had a file, and with it the page about viewers.
COOKIE, COOKIE_SECONDS = "kerbside_viewer", 365 * 86_400

_VIEWERS = """\
{% extends "base.html" %}
{% block title %}Open desktop{% endblock %}
{% block page_header %}<div class="page-header"><h1>Open desktop</h1></div>{% endblock %}
{% block main %}
{% if downloads %}
<meta http-equiv="refresh" content="0; url={{ file }}">
<p>Your browser is downloading a small file. Open it within a minute, and the desktop appears.</p>
{% endif %}
<p>The file opens in a program called Remote Viewer, which you need to install once.</p>
<dl class="dl-horizontal">
{% for system, how in viewers.items %}<dt>{{ system }}</dt><dd>{{ how|urlize }}</dd>{% endfor %}
</dl>
<a class="btn btn-primary" href="{{ file }}">Download a new file</a>
<a class="btn btn-default" href="{{ back }}">Back to instances</a>
{% endblock %}
"""
_IN_USE = """\
{% extends "base.html" %}
{% block title %}Open desktop{% endblock %}
{% block page_header %}<div class="page-header"><h1>This desktop is in use</h1></div>{% endblock %}
{% block main %}
<p>{{ who }}</p>
<p>If you take it over, their window closes, and they can see that it was you.</p>
<a class="btn btn-danger" href="?{{ confirmed }}">Take over</a>
<a class="btn btn-default" href="{{ back }}">Back to instances</a>
{% endblock %}
"""


def open_desktop(request: Any, instance: str) -> Any:
    if not request.user.is_authenticated:
        # A download would leave the login form on the screen, so a page comes first.
        return redirect_to_login(f"{request.path}?{_query(request, page='')}")
    is_person = "text/html" in request.headers.get("Accept", "")
    is_new = is_person and COOKIE not in request.COOKIES and "file" not in request.GET
    if is_new or "page" in request.GET or "viewers" in request.GET:
        file, downloads = f"?{_query(request, file='')}", "viewers" not in request.GET
        response = _page(request, _VIEWERS, viewers=handout.VIEWERS, file=file, downloads=downloads)
    else:
        response = _file_or_why_not(request, instance)
    add_never_cache_headers(response)
    return response


def _file_or_why_not(request: Any, instance: str) -> Any:
    try:
        response = _attachment(*console(request, instance, request.GET.get(TAKE_OVER, ""))[:2])
    except handout.InUse as use:
        # The answer names the session, so that it can never displace a later one.
        confirmed = _query(request, file="", **{TAKE_OVER: use.session})
        return _page(request, _IN_USE, who=str(use), confirmed=confirmed)
    except NoConsole as why:
        messages.error(request, str(why))
        return shortcuts.redirect(_back(request))
    response.set_cookie(COOKIE, "told", COOKIE_SECONDS, secure=settings.SESSION_COOKIE_SECURE)
    return response


def _query(request: Any, **more: str) -> str:
    kept = {name: request.GET[name] for name in ("name", "back") if name in request.GET}
    return urlencode(kept | more)


def _back(request: Any) -> str:
    """Gives the page that the click came from, which must be one of this dashboard's."""
    back = request.GET.get("back", "")
    is_ours = back.startswith("/") and url_has_allowed_host_and_scheme(back, allowed_hosts=None)
    return str(back if is_ours else urls.reverse("horizon:project:instances:index"))


def _page(request: Any, template: str, **values: object) -> Any:
    back = _back(request)
    is_admins = back.startswith(f"{settings.WEBROOT}admin/")
    dashboard = Horizon.get_dashboard("admin" if is_admins else "project")
    request.horizon.update(dashboard=dashboard, panel=dashboard.get_panel("instances"))
    page = engines["django"].from_string(template)
    return HttpResponse(page.render(values | {"page_title": "Open desktop", "back": back}, request))


def console(request: Any, instance: str, take_over: str) -> tuple[str, str, str]:
    """Gets the instance's name, a console file, and that file's session. Raises ``NoConsole``."""
    try:
        asked = _nova(request, f"servers/{instance}/remote-consoles", handout.REQUEST)
    except handout.NovaRefusal:
        server = _nova(request, f"servers/{instance}")["server"]
        handout.check_state(server["name"], server["status"], server.get("OS-EXT-STS:task_state"))
        raise
    name, url = _name(request, instance), asked["remote_console"]["url"]
    is_vouched_for = (ours := front_door(request)) and url.startswith(f"{ours}/")
    login = request.user.token.id if is_vouched_for else ""
    url = door.from_here(url)
    try:
        return name, *handout.download(door.web().ask, url, name, login, take_over)
    except Fault as fault:
        LOG.warning("No console file came from %s: %s", url.partition("?")[0], fault)
        raise NoConsole(SILENT) from None


def front_door(request: Any) -> str:
    """Finds the Kerbside that the catalog lists, which alone may be given the user's token."""
    try:
        return str(base.url_for(request, SERVICE_TYPE, "publicURL"))
    except exceptions.ServiceCatalogException:
        return ""


def _name(request: Any, instance: str) -> str:
    try:
        return str(signing.Signer(salt=instance).unsign_object(request.GET.get("name", "")))
    except signing.BadSignature:
        return str(_nova(request, f"servers/{instance}")["server"]["name"])


def _nova(request: Any, path: str, body: object = None) -> Any:
    """Asks Nova, and not through Horizon's client, which logs each reply at the level DEBUG."""
    headers = {
        "X-Auth-Token": request.user.token.id,
        "OpenStack-API-Version": f"compute {handout.MICROVERSION}",
        "Content-Type": "application/json",
    }
    try:
        url = f"{base.url_for(request, 'compute').rstrip('/')}/{quote(path)}"
        data = json.dumps(body).encode() if body else None
        status, text, _ = door.web(NOVA_SECONDS).ask(url, headers, data)
    except exceptions.ServiceCatalogException:
        raise handout.nova_is_silent("this region has none") from None
    except Fault as fault:
        LOG.warning("Nova didn't answer: %s", fault.detail)
        raise handout.nova_is_silent("it didn't answer") from None
    if status != 200:
        raise handout.refusal(status, text)
    return json.loads(text)


def _attachment(name: str, text: str) -> Any:
    response = HttpResponse(text, content_type="application/x-virt-viewer; charset=utf-8")
    response["Content-Disposition"] = content_disposition_header(True, handout.file_name(name))
    return response
