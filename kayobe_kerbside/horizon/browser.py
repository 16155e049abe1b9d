"""A desktop in the browser: a page of Horizon's frames Kerbside's, and fetches its passwords.

So no token or password is in a URL, and what a guest draws never runs in Horizon's origin.
"""

from __future__ import annotations

from typing import Any
from urllib.parse import urlencode

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.core import signing
from django.http import HttpResponse, JsonResponse
from django.middleware.csrf import get_token
from django.template import engines
from django.utils.cache import add_never_cache_headers
from django.views.decorators.csrf import csrf_protect

from ..common import handout, sessions, vv
from ..common.handout import Denied, NoConsole
from . import sessions_api, views
from .middleware import PATH

_FRAME = """\
<!doctype html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Desktop</title>
<link rel="icon" href="data:,">
<body style="margin: 0; background: #111; color: #eee; font: 16px system-ui, sans-serif">
<p style="margin: 2em">{{ unreachable }}</p>
{% if page %}
<script>
  const origin = new URL("{{ page|escapejs }}").origin;
  const notice = Object.assign(document.querySelector("p"), { hidden: true });
  const loggedOut = { refusal: "{{ log_in|escapejs }}", isFinal: true };
  const ask = (fields) =>
    fetch(location.href, {
      method: "POST",
      headers: { "X-CSRFToken": "{{ csrf_token }}", "X-Requested-With": "XMLHttpRequest" },
      body: new URLSearchParams(fields),
    })
      .then((reply) => ([401, 403].includes(reply.status) ? loggedOut : reply.json()))
      .catch(() => null);
  let first = ask({});  // It comes while the frame loads.
  const late = setTimeout(() => (notice.hidden = false), 10000);
  addEventListener("message", async ({ source, origin: from, data, ports: [port] }) => {
    if (source !== frames[0] || from !== origin) return;
    clearTimeout(late);
    const asked = first ?? ask(data);
    [first, notice.hidden] = [null, true];
    const answer = await asked;
    if (answer?.name) document.title = answer.name;
    port.postMessage(answer);
    source.focus();
  });
</script>
<iframe src="{{ page }}" title="Desktop" allow="fullscreen; autoplay"
  style="position: fixed; inset: 0; z-index: -1; width: 100%; height: 100%; border: 0"></iframe>
{% endif %}
"""
_NONE_HERE = "This region of the cloud has no desktops in the browser. Use Open desktop instead."
_UNREACHABLE = (
    "The desktop doesn't load. Check that you are on a network or VPN that reaches {}, and that"
    " your browser trusts its certificate."
)


def link(instance: Any) -> str:
    """Puts the name in the link, since it would otherwise cost a call to Nova."""
    name = signing.Signer(salt=instance.id).sign_object(instance.name)
    return f"{settings.WEBROOT}{PATH}{instance.id}/browser/?{urlencode({'name': name})}"


def take_console_tab() -> None:
    """Has the tab frame our page, on a cloud that has no other console for it."""
    from openstack_dashboard.dashboards.project.instances import console

    horizons = console.get_console

    def get_console(request: Any, console_type: str, instance: Any) -> Any:
        is_here = views.front_door(request) == settings.KERBSIDE_DOOR["public"].rpartition("/")[0]
        if console_type in ("AUTO", "SPICE") and is_here:
            return "SPICE", link(instance)
        return horizons(request, console_type, instance)

    if settings.KERBSIDE_DOOR["console_tab"]:
        console.get_console = get_console


@csrf_protect  # type: ignore[untyped-decorator]
def open_desktop(request: Any, instance: str) -> Any:
    if request.method == "POST":
        response = JsonResponse(_session_or_why_not(request, instance))
    elif not request.user.is_authenticated:
        return redirect_to_login(request.get_full_path())
    else:
        ours = views.front_door(request)
        values = {
            "page": ours and ours + sessions.BROWSER,
            "unreachable": _UNREACHABLE.format(ours) if ours else _NONE_HERE,
            "log_in": handout.LOG_IN_AGAIN,
            "csrf_token": get_token(request),
        }
        response = HttpResponse(engines["django"].from_string(_FRAME).render(values))
        response["X-Frame-Options"] = "SAMEORIGIN"
    add_never_cache_headers(response)
    return response


def _session_or_why_not(request: Any, instance: str) -> dict[str, object]:
    try:
        if not request.user.is_authenticated:
            raise Denied(handout.LOG_IN_AGAIN)
        if lost := request.POST.get("lost"):
            _require_no_obstacle(request, lost)
        take_over = request.POST.get(sessions.TAKE_OVER, "")
        name, text, session = views.console(request, instance, take_over)
    except handout.InUse as use:
        return {"refusal": str(use), "occupant": use.session}
    except NoConsole as why:
        return {"refusal": str(why), "isFinal": isinstance(why, Denied)}
    return {"password": vv.parse(text).password, "session": session, "name": handout.title(name)}


def _require_no_obstacle(request: Any, session: str) -> None:
    """Asks why it ended, since a blind retry would take it back from whoever took it."""
    if (known := sessions_api.shown(request, session))["obstacle"] in sessions.OBSTACLES:
        raise Denied(handout.obstacle(known["obstacle"], known["obstacle_by"]))
