"""The ways out of a user's machine, which are those that the OpenStack client has."""

import base64
import http.client
import logging
import socket
import ssl
from contextlib import ExitStack
from typing import Any, NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

from keystoneauth1 import exceptions
from requests.utils import get_environ_proxies, select_proxy

from kayobe_kerbside.common.scrub import one_line, scrub
from kayobe_kerbside.common.sockets import Fault, in_url
from kayobe_kerbside.common.web import Reply

SECONDS = 10
_PROXY_PORTS = {"http": 80, "https": 443}


class ClientSession(NamedTuple):
    """Asks as the client does, with its CAs, its certificate and its proxies."""

    session: Any

    def ask(self, url: str, headers: dict[str, str]) -> Reply:
        """Raises ``Fault``."""
        logging.getLogger("urllib3.connectionpool").addFilter(_without_tokens)
        plain = {"authenticated": False, "redirect": False, "raise_exc": False, "log": False}
        try:
            reply = self.session.get(url, headers=headers, timeout=SECONDS, **plain)
        except exceptions.ClientException as error:
            is_untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
            why = one_line(str(error).rpartition("Caused by ")[2])
            raise Fault("untrusted" if is_untrusted else "closed", why) from None
        return Reply(reply.status_code, reply.content.decode(errors="replace"), reply.headers)


def _without_tokens(record: logging.LogRecord) -> bool:
    """Scrubs the URLs that --debug would show."""
    record.msg, record.args = scrub(record.getMessage()), ()
    return True


def proxy_for(url: str) -> str:
    chosen = select_proxy(url, get_environ_proxies(url)) or ""
    return chosen if "://" in chosen or not chosen else f"http://{chosen}"


def dial(host: str, port: int, proxy: str = "") -> socket.socket:
    """Connects, through a proxy of any kind that the client can use. Raises ``OSError``."""
    if not proxy:
        return socket.create_connection((host, port), SECONDS)
    way = urlsplit(proxy)
    return (_through_socks if way.scheme.startswith("socks") else _through_web)(way, host, port)


def _through_socks(proxy: SplitResult, host: str, port: int) -> socket.socket:
    import socks  # The client itself needs it for such a proxy.

    sock: socket.socket = socks.create_connection(
        (host, port),
        SECONDS,
        proxy_type=socks.SOCKS5 if "5" in proxy.scheme else socks.SOCKS4,
        proxy_addr=proxy.hostname,
        proxy_port=proxy.port,
        proxy_rdns=proxy.scheme in ("socks5h", "socks4a"),
        proxy_username=unquote(proxy.username or ""),
        proxy_password=unquote(proxy.password or ""),
    )
    return sock


def _through_web(proxy: SplitResult, host: str, port: int) -> socket.socket:
    target = f"{in_url(host)}:{port}"
    lines = [f"CONNECT {target} HTTP/1.1", f"Host: {target}"]
    if proxy.username:
        login = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}".encode()
        lines.append(f"Proxy-Authorization: Basic {base64.b64encode(login).decode()}")
    with ExitStack() as unless_through:
        address = proxy.hostname, proxy.port or _PROXY_PORTS[proxy.scheme]
        sock = unless_through.enter_context(socket.create_connection(address, SECONDS))
        if proxy.scheme == "https":
            secure = ssl.create_default_context().wrap_socket(sock, server_hostname=proxy.hostname)
            sock = unless_through.enter_context(secure)
        sock.sendall("\r\n".join([*lines, "", ""]).encode())
        # SPICE's servers speak second, so nothing that follows the reply is read with it.
        with http.client.HTTPResponse(sock, method="CONNECT") as reply:
            try:
                reply.begin()
            except http.client.HTTPException:
                raise ConnectionError("it doesn't answer as a web proxy does") from None
        if reply.status != http.client.OK:
            raise ConnectionRefusedError(f"it answered {reply.status} {reply.reason}")
        unless_through.pop_all()
    return sock
