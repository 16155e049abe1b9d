"""Kerbside's daemon, which tells its proxy where to dial for each channel."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from kerbside import db, main, proxy_supervisor
from kerbside.config import config
from kerbside.rpc import kerbside_pb2, server

from ...wire.peer import Expected
from .. import log
from ..backlog import Backlog
from ..dispatcher import Dispatcher
from ..guard.messages import Address
from ..guard.routing import LOOPBACK, Channel, Guard
from ..proxies import Ports, Proxies
from ..sessions.admission import Refusal
from . import tables

FRONT_DOOR = Address(config.PUBLIC_FQDN, config.PUBLIC_INSECURE_PORT, config.PUBLIC_SECURE_PORT)
LISTENER = Address(config.VDI_ADDRESS, config.VDI_INSECURE_PORT, config.VDI_SECURE_PORT)
NAME: str = config.NODE_NAME
METRICS: tuple[str, int] = config.PROMETHEUS_METRICS_ADDRESS, config.PROMETHEUS_METRICS_PORT
EXPECTED = Expected(
    config.PUBLIC_FQDN, Path(config.CACERT_PATH).read_text(), config.PROXY_HOST_SUBJECT or ""
)

# Kerbside would wait 15 s, and the supervisor allows five for this and the last writes.
_PROXY_STOP_SECONDS = 1
_EACH_MINUTE = (
    "_parse_sources",
    "_reap_expired_console_tokens",
    "_reap_expired_sf_token_jtis",
    "_reap_session_terminations",
)


def run(
    guard: Guard, dispatcher: Dispatcher, proxies: Proxies, started: Callable[[], None]
) -> None:
    launch, terminate = proxy_supervisor.launch_rust_proxy, proxy_supervisor.terminate_child
    backlog = Backlog()

    def launch_all(_: Any) -> Proxies:
        proxies.start(lambda ports: launch(_on_loopback(ports)))
        started()
        return proxies

    def stop(child: Proxies, _seconds: float) -> None:
        guard.stop()
        terminate(child, _PROXY_STOP_SECONDS)

    proxy_supervisor.launch_rust_proxy, proxy_supervisor.terminate_child = launch_all, stop
    config.API_GRPC_WORKERS += len(proxies.ports) - 1  # Each proxy keeps one for good.
    server.KerbsideProxyServicer = _guarded(guard, dispatcher, backlog)
    tables.retry_inserts()
    db.get_consoles = tables.consoles_to_review
    db.get_terminations_for_node = tables.terminations
    # An error in one of these would end the daemon's main thread, and leave the node hung.
    for name in _EACH_MINUTE:
        setattr(main, name, log.errors(f"Kerbside's {name} failed")(getattr(main, name)))
    try:
        main.cli(["daemon", "run"])
    finally:
        guard.stop()
        backlog.flush()


def _on_loopback(ports: Ports) -> Any:
    changes = {
        "VDI_ADDRESS": LOOPBACK,
        "VDI_SECURE_PORT": ports.secure,
        "VDI_INSECURE_PORT": ports.insecure,
        "PROMETHEUS_METRICS_ADDRESS": LOOPBACK,
        "PROMETHEUS_METRICS_PORT": ports.metrics,
    }
    return config.model_copy(update=changes)


def _guarded(guard: Guard, dispatcher: Dispatcher, backlog: Backlog) -> type:
    class Servicer(server.KerbsideProxyServicer):  # type: ignore[misc]
        def RegisterChannel(self, request: Any, context: Any) -> Any:
            alias = request.client_ip, request.client_port
            request.client_ip, request.client_port = dispatcher.peer(alias)
            return super().RegisterChannel(request, context)

        def RecordAuditEvent(self, request: Any, _: Any) -> Any:
            who = request.source, request.uuid, request.session_id, request.channel
            what = request.node, request.connection_ref, request.message
            backlog.add(lambda: db.add_audit_event(*who, *what))
            return kerbside_pb2.StatusReply(success=True)

        def DeregisterChannel(self, request: Any, _: Any) -> Any:
            backlog.add(lambda: db.remove_channel_by_ref(request.connection_ref))
            return kerbside_pb2.StatusReply(success=True)

        def AuthorizeConnection(self, request: Any, context: Any) -> Any:
            """An exception becomes an error reply, for which the proxy dials nobody."""
            reply = super().AuthorizeConnection(request, context)
            if not reply.HasField("target"):
                return reply
            target, alias = reply.target, (request.client_ip, request.client_port)
            # The other kinds of source give each guest a password of its own.
            if tables.is_nova(target.source):
                try:
                    address = guard.route(_channel(request, target, dispatcher.peer(alias)[0]))
                except Refusal as refusal:
                    denied = kerbside_pb2.Denied(reason=refusal.reason)
                    return kerbside_pb2.AuthorizeConnectionReply(denied=denied)
                target.hypervisor, target.insecure_port, target.secure_port = address
                target.hypervisor_ip = ""
            dispatcher.logged_in(alias)
            return reply

    return Servicer


def _channel(request: Any, target: Any, client: str) -> Channel:
    host = target.hypervisor_ip or target.hypervisor
    return Channel(
        ref=request.connection_ref,
        kind=request.channel_type,
        connection_id=request.connection_id,
        session=target.session_id,
        source=target.source,
        instance=target.uuid,
        address=Address(host, target.insecure_port, target.secure_port),
        ca=target.ca_cert,
        client=client.removeprefix("::ffff:"),
    )
