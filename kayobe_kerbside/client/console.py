"""From an instance's name to its console file, with the user's own login, CAs and web proxy."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import certifi
from keystoneauth1.exceptions import ClientException, Unauthorized
from openstack import exceptions
from requests.utils import get_environ_proxies, select_proxy

from kayobe_kerbside.client import messages
from kayobe_kerbside.client.sessions import Sessions
from kayobe_kerbside.common import handout, probe, tls, vv
from kayobe_kerbside.common.scrub import one_line
from kayobe_kerbside.common.sessions import ANYONE
from kayobe_kerbside.common.sockets import Fault
from kayobe_kerbside.common.web import Web

SECONDS = 10


class Fetched(NamedTuple):
    name: str
    text: str
    proxy: str  # The web proxy that it came through, if any.
    server: str = ""
    session: str = ""  # Empty where the cloud keeps no history.


def fetch(cloud: Any, wanted: str, take_over: bool = False) -> Fetched:
    server, url = _ask_nova(cloud, wanted)
    login = cloud.session.get_token() if Sessions(cloud).serves(url) else ""
    verify, proxy = cloud.session.verify, select_proxy(url, get_environ_proxies(url)) or ""
    ca = _authorities(verify) if verify else ""
    try:
        context = tls.trusting(ca, system=True, check_name=True) if verify else tls.unverified()
        web, whom = Web(context, SECONDS, proxy), ANYONE if take_over else ""
        text, session = handout.download(web, url, server.name, login, whom)
        return Fetched(server.name, text, proxy, server.id, session if login else "")
    except handout.InUse as who:
        raise messages.in_use(str(who)) from None
    except Fault as fault:
        if fault.code != "closed":
            step = "tls" if fault.code == "untrusted" else "vv"
            raise messages.diagnosis(step, fault.code, fault.detail) from None
        if proxy:
            raise messages.through_proxy(fault.detail) from None
        _judge(probe.probe(url, ca=ca, verify=bool(verify), log_in=False, timeout=SECONDS)[-1])
        raise messages.passing(fault.detail) from None


def reachable(fetched: Fetched) -> str:
    """The file, once a viewer is known to get through. One that doesn't only says that it can't."""
    if has_proxy(fetched.text):
        return fetched.text
    last = probe.probe_file(fetched.text, timeout=SECONDS, as_a_viewer=True)[-1]
    if last["fault"] in ("unresolved", "refused", "dropped") and fetched.proxy:
        return vv.changed(fetched.text, {"proxy": fetched.proxy})
    _judge(last)
    return fetched.text


def has_proxy(text: str) -> bool:
    return bool(vv.options(text).get("proxy") or os.environ.get("SPICE_PROXY"))


def _judge(last: probe.Attempt) -> None:
    if last["fault"]:
        raise messages.diagnosis(last["step"], last["fault"], last["detail"]) from None


def _ask_nova(cloud: Any, wanted: str) -> tuple[Any, str]:
    try:
        server = _find(cloud.compute, wanted)
        handout.check_state(server.name, server.status)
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


def _authorities(verify: bool | str) -> str:
    """Those that the client trusts for the cloud's APIs."""
    bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
    path = Path(verify if isinstance(verify, str) else bundle or certifi.where())
    files = filter(Path.is_file, path.iterdir()) if path.is_dir() else [path]
    return "\n".join(file.read_text("utf-8", errors="replace") for file in files)
