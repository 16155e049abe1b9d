"""Kerbside's daemon, which tells its proxy where to dial for each channel."""

import threading
import time
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from kerbside import db, main, proxy_supervisor
from kerbside.config import config
from kerbside.rpc import kerbside_pb2, server, servicer

from ...common.peer import Expected
from .. import chores, log, state
from ..log import LOG
from ..proxy.dispatcher import Connection, Dispatcher
from ..proxy.guard import LOOPBACK, Guard
from ..proxy.messages import Address
from ..proxy.proxies import Ports, Proxies
from ..proxy.session import Channel
from ..sessions.admission import Refusal
from . import bookkeeping, tables

FRONT_DOOR = Address(config.PUBLIC_FQDN, config.PUBLIC_INSECURE_PORT, config.PUBLIC_SECURE_PORT)
LISTENER = Address(config.VDI_ADDRESS, config.VDI_INSECURE_PORT, config.VDI_SECURE_PORT)
NAME: str = config.NODE_NAME
METRICS: tuple[str, int] = config.PROMETHEUS_METRICS_ADDRESS, config.PROMETHEUS_METRICS_PORT
EXPECTED = Expected(
    config.PUBLIC_FQDN, Path(config.CACERT_PATH).read_text(), config.PROXY_HOST_SUBJECT or ""
)

# Kerbside would wait 15 s, and the supervisor allows five for this and the last writes.
_PROXY_STOP_SECONDS = 1


def run(
    guard: Guard, dispatcher: Dispatcher, proxies: Proxies, started: Callable[[], None]
) -> None:
    is_open = threading.Event()
    _use_our_proxies(guard, proxies, started, is_open)
    _outlive_failed_chores(is_open)
    config.API_GRPC_WORKERS += len(proxies.each) - 1  # Each proxy holds a worker while it runs.
    server.KerbsideProxyServicer = _guarded(guard, dispatcher)
    tables.replace_pool()
    tables.retry_inserts()
    db.get_consoles = tables.consoles_to_review
    db.get_terminations_for_node = tables.terminations
    db.get_source = _each_second(db.get_source)
    # A proxy asks for this as it starts, which one that is restarted must not do to the others.
    db.remove_node_channels = cache(db.remove_node_channels)
    books = bookkeeping.Bookkeeping(tables.ROWS)
    db.add_audit_event = books.add_audit_event
    db.record_channel_info_by_ref = books.record_channel_info_by_ref
    db.remove_channel_by_ref = books.remove_channel_by_ref
    chores.every(bookkeeping.BATCH_SECONDS, books.flush, "Events couldn't be recorded")
    try:
        main.cli(["daemon", "run"])
    finally:
        guard.stop()
        books.flush()


def permitted_channels() -> list[int]:
    """The kinds that ``firewall_permitted_channels`` leaves. With none, it leaves all."""
    return list(servicer.build_firewall_policy().permitted_channels)


def _use_our_proxies(
    guard: Guard, proxies: Proxies, started: Callable[[], None], is_open: threading.Event
) -> None:
    launch, terminate = proxy_supervisor.launch_rust_proxy, proxy_supervisor.terminate_child

    def launch_all(_: Any) -> Proxies:
        if not is_open.is_set():
            proxies.start(lambda ports: launch(_on_loopback(ports)), guard.cut_orphans)
            started()
            is_open.set()
        return proxies

    def stop(child: Proxies, _seconds: float) -> None:
        guard.stop()
        terminate(child, _PROXY_STOP_SECONDS)

    proxy_supervisor.launch_rust_proxy, proxy_supervisor.terminate_child = launch_all, stop


def _outlive_failed_chores(is_open: threading.Event) -> None:
    """An error in any of its chores would end the daemon's main loop, and leave the node hung.

    One before the node ``is_open`` is no chore's, and still ends it.
    """
    loop = main._run_rust_proxy

    def for_ever(last_chores: float) -> None:
        while True:
            try:
                loop(last_chores)
            except Exception as error:
                if not is_open.is_set():
                    raise
                LOG.warning(f"One of Kerbside's chores failed: {log.reason(error)}")
                last_chores = time.time()

    main._run_rust_proxy, server.serve = for_ever, cache(server.serve)
    main._parse_sources = log.errors("The sources couldn't be read")(main._parse_sources)


def _on_loopback(ports: Ports) -> Any:
    changes = {
        "VDI_ADDRESS": LOOPBACK,
        "VDI_SECURE_PORT": ports.secure,
        "VDI_INSECURE_PORT": ports.insecure,
        "PROMETHEUS_METRICS_ADDRESS": LOOPBACK,
        "PROMETHEUS_METRICS_PORT": ports.metrics,
    }
    return config.model_copy(update=changes)


def _each_second(ask: Callable[..., Any]) -> Callable[..., Any]:
    """Calls it once a second for the same arguments, and meanwhile repeats its answer."""
    cached = lru_cache(16)(lambda _second, *args, **kwargs: ask(*args, **kwargs))
    return lambda *args, **kwargs: cached(int(time.monotonic()), *args, **kwargs)


def _guarded(guard: Guard, dispatcher: Dispatcher) -> type:
    novas: set[str] = set()
    database_answers, note_login = map(_each_second, (tables.answers, state.note_login))

    class Servicer(server.KerbsideProxyServicer):  # type: ignore[misc]
        def RegisterChannel(self, request: Any, context: Any) -> Any:
            if request.channel_type == "main" and not database_answers():
                # The proxy then hangs up, so a node that has lost its database fails its checks.
                return kerbside_pb2.StatusReply(error="the database doesn't answer")
            if connection := dispatcher.connection((request.client_ip, request.client_port)):
                request.client_ip, request.client_port = connection.peer
            return super().RegisterChannel(request, context)

        def AuthorizeConnection(self, request: Any, context: Any) -> Any:
            """An exception becomes an error reply, for which the proxy dials nobody."""
            if not (connection := dispatcher.connection((request.client_ip, request.client_port))):
                return _denied("its connection has ended")
            first = guard.main_channel(request.token, request.connection_id)
            reply = (
                _as_for(first, request) if first else super().AuthorizeConnection(request, context)
            )
            if not reply.HasField("target"):
                return reply
            target = reply.target
            # The other kinds of source give each guest a password of its own.
            if target.source in novas or tables.is_nova(target.source):
                novas.add(target.source)
                try:
                    address = guard.route(_channel(request, target, connection))
                except Refusal as refusal:
                    return _denied(refusal.reason)
                target.hypervisor, target.insecure_port, target.secure_port = address
                target.hypervisor_ip = ""
            dispatcher.logged_in(connection)
            note_login()
            return reply

    return Servicer


def _denied(reason: str) -> Any:
    return kerbside_pb2.AuthorizeConnectionReply(denied=kerbside_pb2.Denied(reason=reason))


def _as_for(first: Channel, request: Any) -> Any:
    """Answers as Kerbside would for a channel whose main one is open here, without the database."""
    db.record_channel_info_by_ref(NAME, request.connection_ref, session_id=first.session)
    who = first.source, first.instance, first.session, request.channel_type
    db.add_audit_event(*who, NAME, request.connection_ref, "Channel created")
    target = kerbside_pb2.Target(
        source=first.source, uuid=first.instance, session_id=first.session, ca_cert=first.ca
    )
    policy = servicer.build_firewall_policy()
    return kerbside_pb2.AuthorizeConnectionReply(target=target, firewall_policy=policy)


def _channel(request: Any, target: Any, connection: Connection) -> Channel:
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
        client=connection.peer[0].removeprefix("::ffff:"),
        password=request.token,
        connection=connection,
    )
