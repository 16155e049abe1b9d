"""From an instance's name to its console file, with the user's own login, CAs and web proxy."""

import os
import re
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from keystoneauth1.exceptions import ClientException, Unauthorized
from openstack import exceptions

from kayobe_kerbside.client import messages, network
from kayobe_kerbside.client.sessions import Sessions
from kayobe_kerbside.common import handout, probe, vv
from kayobe_kerbside.common.scrub import one_line
from kayobe_kerbside.common.sessions import ANYONE
from kayobe_kerbside.common.sockets import Fault

_HAS_A_SCREEN = ("ACTIVE", "RESCUE", "VERIFY_RESIZE")
_LEAVING = ("deleting", "soft-deleting", "powering-off", "suspending", "pausing")
_NO_WAY = ("unresolved", "refused", "dropped")


class Fetched(NamedTuple):
    name: str
    text: str
    proxy: str  # The proxy that it came through. After ``reachable``, one that the viewer needs.
    server: str = ""
    session: str = ""  # Empty where the cloud keeps no history.


def fetch(cloud: Any, wanted: str, take_over: bool = False) -> Fetched:
    server, url = _ask_nova(cloud, wanted)
    login = cloud.session.get_token() if Sessions(cloud).serves(url) else ""
    web, proxy = network.ClientSession(cloud.session), network.proxy_for(url)
    try:
        text, session = handout.download(web.ask, url, server.name, login, ANYONE * take_over)
        return Fetched(server.name, text, proxy, server.id, session if login else "")
    except handout.InUse as who:
        raise messages.in_use(str(who)) from None
    except Fault as fault:
        if fault.code != "closed":
            step = "tls" if fault.code == "untrusted" else "vv"
            raise messages.diagnosis(step, fault.code, fault.detail) from None
        if proxy:
            raise messages.through_proxy("No console file came", fault.detail) from None
        # With no token, so that no certificate has to be trusted.
        last = probe.probe(url.partition("?")[0], verify=False, timeout=network.SECONDS)[-1]
        if not last["fault"].startswith("http-"):
            _judge(last)
        raise messages.passing(fault.detail) from None


def reachable(fetched: Fetched) -> Fetched:
    """Finds a viewer's way through, since one that has none only says that it can't connect."""
    if has_proxy(fetched.text):
        return fetched._replace(proxy="")
    last = probe.probe_file(fetched.text, timeout=network.SECONDS, as_a_viewer=True)[-1]
    if not (last["fault"] in _NO_WAY and fetched.proxy):
        _judge(last)
        return fetched._replace(proxy="")
    console = vv.parse(fetched.text)
    port = console.tls_port or console.port
    try:
        network.dial(console.host, port, fetched.proxy).close()
    except OSError as error:
        why = one_line(str(error), [urlsplit(fetched.proxy).password or ""])
        raise messages.through_proxy(f"The viewer can't reach port {port}", why) from None
    return fetched


def is_coming_back(cloud: Any, server_id: str) -> bool:
    """Whether Nova is at work on an instance. Raises ``Denied`` if it has stopped for good."""
    try:
        server = cloud.compute.get_server(server_id)
    except exceptions.NotFoundException:
        raise handout.Denied(messages.DELETED) from None
    except (ClientException, exceptions.SDKException) as error:
        raise handout.nova_is_silent(one_line(str(error))) from None
    if server.task_state and server.task_state not in _LEAVING:
        return True
    if server.task_state or server.status not in _HAS_A_SCREEN:
        raise handout.Denied(messages.STOPPED)
    return False


def has_proxy(text: str) -> bool:
    return bool(vv.options(text).get("proxy") or os.environ.get("SPICE_PROXY"))


def _judge(last: probe.Attempt) -> None:
    if last["fault"]:
        raise messages.diagnosis(last["step"], last["fault"], last["detail"]) from None


def _ask_nova(cloud: Any, wanted: str) -> tuple[Any, str]:
    try:
        server = _find(cloud.compute, wanted)
        handout.check_state(server.name, server.status, server.task_state)
        # With --debug, the reply and its token would be logged.
        reply = cloud.compute.post(
            f"/servers/{server.id}/remote-consoles",
            json=handout.REQUEST,
            microversion=handout.MICROVERSION,
            log=False,
        )
    except exceptions.HttpException as error:
        raise handout.refusal(error.status_code or 500, "") from None
    except Unauthorized:
        raise handout.Denied(handout.LOG_IN_AGAIN) from None
    except (ClientException, exceptions.SDKException) as error:
        raise handout.nova_is_silent(one_line(str(error))) from None
    if not reply.ok:
        raise handout.refusal(reply.status_code, reply.text)
    return server, reply.json()["remote_console"]["url"]


def _find(compute: Any, wanted: str) -> Any:
    """Finds the instance. Nova takes a name for a regular expression, and the client for a path."""
    if re.fullmatch(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", wanted):
        with_that_id = compute.find_server(wanted, ignore_missing=True)
        found = [with_that_id] if with_that_id else []
    else:
        pattern = max(re.findall("[A-Za-z0-9]+", wanted), key=len, default=".*")
        found = [server for server in compute.servers(name=pattern) if server.name == wanted]
    if len(found) != 1:
        raise messages.not_one(wanted, [server.id for server in found])
    return found[0]
