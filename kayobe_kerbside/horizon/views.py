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
from django.utils.http import content_disposition_header
from horizon import Horizon, exceptions, messages
from openstack_dashboard.api import base

from ..common import handout
from ..common.handout import NoConsole
from ..common.sessions import SERVICE_TYPE, TAKE_OVER
from ..common.sockets import Fault
from . import door
from .middleware import LOG

NOVA_SECONDS = 15
# The browser has been told where to get a viewer.
COOKIE, COOKIE_SECONDS = "kerbside_viewer", 365 * 86_400

_FIRST_TIME = """\
{% extends "base.html" %}
{% block title %}Open desktop{% endblock %}
{% block page_header %}<div class="page-header"><h1>Open desktop</h1></div>{% endblock %}
{% block main %}
<meta http-equiv="refresh" content="0; url={{ file }}">
<p>Your browser is downloading a small file. Open it within a minute, and the desktop appears.</p>
<p>The file opens in a program called Remote Viewer, which you need to install once.</p>
<dl class="dl-horizontal">
{% for system, how in viewers.items %}<dt>{{ system }}</dt><dd>{{ how|urlize }}</dd>{% endfor %}
</dl>
<a class="btn btn-primary" href="{{ file }}">Download a new file</a>
<a class="btn btn-default" href="{% url 'horizon:project:instances:index' %}">Back to instances</a>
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
<a class="btn btn-default" href="{% url 'horizon:project:instances:index' %}">Back to instances</a>
{% endblock %}
"""


def open_desktop(request: Any, instance: str) -> Any:
    if not request.user.is_authenticated:
        return redirect_to_login(request.get_full_path())
    is_person = "text/html" in request.headers.get("Accept", "")
    if is_person and COOKIE not in request.COOKIES and "file" not in request.GET:
        response = _first_time(request)
    else:
        try:
            response = _attachment(*_console(request, instance))
        except handout.InUse as use:
            # The answer names the session, so that it can never displace a later one.
            fields = {"name": request.GET.get("name", ""), "file": "", TAKE_OVER: use.session}
            response = _page(request, _IN_USE, who=str(use), confirmed=urlencode(fields))
        except NoConsole as why:
            messages.error(request, str(why))
            response = shortcuts.redirect(urls.reverse("horizon:project:instances:index"))
    add_never_cache_headers(response)
    return response


def _page(request: Any, template: str, **values: object) -> Any:
    project = Horizon.get_dashboard("project")
    request.horizon.update(dashboard=project, panel=project.get_panel("instances"))
    page = engines["django"].from_string(template)
    return HttpResponse(page.render(values | {"page_title": "Open desktop"}, request))


def _first_time(request: Any) -> Any:
    file = f"?{request.GET.urlencode()}&file"
    response = _page(request, _FIRST_TIME, viewers=handout.VIEWERS, file=file)
    response.set_cookie(COOKIE, "told", COOKIE_SECONDS, secure=settings.SESSION_COOKIE_SECURE)
    return response


def _console(request: Any, instance: str) -> tuple[str, str]:
    try:
        console = _nova(request, f"servers/{instance}/remote-consoles", handout.REQUEST)
    except handout.NovaRefusal:
        server = _nova(request, f"servers/{instance}")["server"]
        handout.check_state(server["name"], server["status"])
        raise
    name, url = _name(request, instance), console["remote_console"]["url"]
    login = request.user.token.id if _is_vouched_for(request, url) else ""
    url, take_over = door.from_here(url), request.GET.get(TAKE_OVER, "")
    try:
        return name, handout.download(door.web(), url, name, login, take_over)[0]
    except Fault as fault:
        LOG.warning("No console file came from %s: %s", url.partition("?")[0], fault)
        raise NoConsole(
            "The desktop service doesn't answer. Try again in a minute, or tell your cloud's"
            " operator."
        ) from None


def _is_vouched_for(request: Any, url: str) -> bool:
    """Whether the catalog lists that Kerbside, so that it may be given the user's token."""
    try:
        return url.startswith(f"{base.url_for(request, SERVICE_TYPE, 'publicURL')}/")
    except exceptions.ServiceCatalogException:
        return False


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
