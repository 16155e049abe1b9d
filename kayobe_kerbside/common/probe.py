"""Go through the front door as a user does, and record each step up to the first fault."""

from __future__ import annotations

import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, TypedDict, cast
from urllib.parse import parse_qs, quote

from . import peer, spice, ticket, tls, vv, web
from .scrub import one_line
from .sessions import BROWSER, CHANNEL, CHECK, TOKEN_HEADER
from .sockets import Deadline, Fault, dial, resolve

STEPS = (
    "name",
    "port",
    "tls",
    "vv",
    "plaintext",
    "certificate",
    "link",
    "login",
    "main",
    "picture",
)
# Kerbside gives up on a hypervisor after 15 s, and the walk must outlast that.
SECONDS = 30


class Attempt(TypedDict):
    step: str
    fault: str
    detail: str
    seconds: float
    facts: dict[str, Any]


def probe(
    url: str,
    *,
    ca: str = "",
    verify: bool = True,
    log_in: bool = True,
    address: str = "",
    timeout: float = SECONDS,
    login: str = "",
) -> list[Attempt]:
    """Start from a console URL. Without a login, the URL stays unused and nobody is disturbed.

    ``ca`` is PEM text to trust for HTTPS, besides the system's CAs. ``address`` is dialled in
    place of every name, and certificates are still checked against the names. ``login`` is a
    Keystone token, for a cloud that wants to know who is asking.
    """
    with suppress(Fault), _Visit(timeout, address) as visit:
        visit.open_console(visit.download(url, ca, verify, login, is_check=not log_in), log_in)
    return visit.steps


def probe_browser(url: str, *, ca: str = "", verify: bool = True, login: str = "") -> list[Attempt]:
    """Starts from a console URL, and logs in over WebSocket as the page for browsers does."""
    with suppress(Fault), _Visit(SECONDS) as visit:
        password = visit.download(url, ca, verify, login, is_check=False).password
        with visit.step("browser"):
            connect = partial(visit.open_websocket, url, ca, verify)
            ticket.see_picture(connect, password, Deadline(SECONDS))
    return visit.steps


def probe_file(
    text: str, *, log_in: bool = False, timeout: float = SECONDS, as_a_viewer: bool = False
) -> list[Attempt]:
    """Start from the text of a ``.vv`` file. A viewer skips plaintext where the file says so."""
    with suppress(Fault), _Visit(timeout) as visit:
        with visit.step("vv") as facts:
            console = visit.read(text, facts)
        is_all_tls = as_a_viewer and vv.options(text).get("secure-channels") == "all"
        visit.open_console(console, log_in, plaintext=not is_all_tls)
    return visit.steps


class _Visit(ExitStack):
    """One walk through the steps. Leaving it closes every socket that it opened."""

    def __init__(self, timeout: float, address: str = "") -> None:
        super().__init__()
        self.steps: list[Attempt] = []
        self._deadline = Deadline(timeout)
        self._address = address.strip("[]")
        self._secrets: list[str] = []

    @contextmanager
    def step(self, name: str) -> Iterator[dict[str, Any]]:
        step = Attempt(step=name, fault="", detail="", seconds=0, facts={})
        self.steps.append(step)
        started = time.monotonic()
        try:
            yield step["facts"]
        except Fault as fault:
            step["fault"] = fault.code
            step["detail"] = one_line(fault.detail, self._secrets)
            raise
        finally:
            step["seconds"] = round(time.monotonic() - started, 3)

    def download(self, text: str, ca: str, verify: bool, login: str, is_check: bool) -> vv.Console:
        with self.step("name") as facts:
            url, host, port = web.split(text)
            url = url._replace(query=f"{url.query}&{CHECK}") if is_check else url
            for token in parse_qs(url.query).get("token", []):
                self._secrets += [token, quote(token, errors="replace")]
            addresses = facts["addresses"] = resolve(self._address or host, self._deadline)
        with self.step("port"):
            sock = self.enter_context(dial(addresses, port, self._deadline))
        if url.scheme == "https":
            with self.step("tls"):
                sock = self._start_https(sock, host, ca, verify)
        with self.step("vv") as facts, sock:
            headers = {TOKEN_HEADER: login} if login else {}
            reply = web.exchange(sock, url, self._deadline, vv.MAX_SIZE, headers)
            return self.read(reply.require_ok(), facts)

    def read(self, text: str, facts: dict[str, Any]) -> vv.Console:
        console = vv.parse(text)
        self._secrets.append(console.password)
        facts.update(
            host=one_line(console.host),
            port=console.port,
            tls_port=console.tls_port,
            host_subject=one_line(console.host_subject, limit=1024),
        )
        return console

    def open_console(self, console: vv.Console, log_in: bool, plaintext: bool = True) -> None:
        addresses = []
        if plaintext:
            with self.step("plaintext"):
                addresses = resolve(self._address or console.host, self._deadline)
                with dial(addresses, console.port, self._deadline) as plain:
                    if spice.link(plain, self._deadline).error != spice.NEED_SECURED:
                        raise Fault("no-redirect", f"port {console.port} didn't demand TLS")
        with self.step("certificate") as facts:
            addresses = addresses or resolve(self._address or console.host, self._deadline)
            sock = self._start_spice_tls(console, addresses, facts)
        with self.step("link"):
            reply = spice.link(sock, self._deadline)
            if reply.error != spice.OK:
                raise Fault("not-spice", f"the link was answered with SPICE error {reply.error}")
        if log_in:
            with self.step("login"):
                ticket.login(sock, reply, console.password, self._deadline)
            with self.step("main"):
                ticket.await_main(sock, reply, self._deadline)
            with self.step("picture"):
                session = ticket.connection_id(sock, self._deadline)
                display = self._start_spice_tls(console, addresses, {})
                reply = spice.link(display, self._deadline, spice.DISPLAY, session)
                ticket.login(display, reply, console.password, self._deadline)
                ticket.await_picture(display, reply, self._deadline)

    def open_websocket(self, text: str, ca: str, verify: bool) -> socket.socket:
        try:
            from .websocket import WebSocket
        except ImportError:
            raise Fault("no-wsproto", "a WebSocket needs Python's wsproto") from None
        url, host, port = web.split(text)
        sock = self.enter_context(dial(resolve(host, self._deadline), port, self._deadline))
        sock = self._start_https(sock, host, ca, verify) if url.scheme == "https" else sock
        path = url.path.rpartition("/")[0] + BROWSER + CHANNEL
        return cast("socket.socket", WebSocket.open(sock, url.netloc, path, self._deadline))

    def _start_https(self, sock: socket.socket, host: str, ca: str, verify: bool) -> socket.socket:
        context = tls.trusting(ca, system=True, check_name=True) if verify else tls.unverified()
        try:
            return self.enter_context(tls.handshake(sock, context, host, self._deadline))
        except Fault as fault:
            # A plain HTTP server meets a handshake by hanging up, or by waiting for a newline.
            if fault.code in ("closed", "timeout"):
                raise Fault("not-tls", fault.detail) from None
            raise

    def _start_spice_tls(
        self, console: vv.Console, addresses: list[str], facts: dict[str, Any]
    ) -> socket.socket:
        if not console.tls_port:
            raise Fault("not-tls", "TLS is demanded, and the file names no tls-port")
        expected = peer.Expected(console.host, console.ca, console.host_subject)
        plain = self.enter_context(dial(addresses, console.tls_port, self._deadline))
        sock = self.enter_context(expected.handshake(plain, self._deadline))
        facts.update(peer.certificate(sock))
        expected.check_subject(sock)
        return sock
