"""The proxy container's one program: Kerbside's daemon, with the dispatcher and the guard in it."""

import asyncio
import gc
import sys
import threading
import time

from . import chores, log, metrics, settings, state
from .db import database, schema
from .log import LOG
from .proxy import control, dispatcher, handover, messages, proxies, selftest
from .proxy.guard import Guard
from .sessions import last_release
from .sessions.admission import Admissions
from .sessions.history import BEAT_SECONDS, History
from .sessions.lifecycle import Lifecycle
from .upstream import daemon, tables

PRUNE_SECONDS = 3600
_RETRY_SECONDS = 3


class Node:
    def __init__(self) -> None:
        self.options = settings.options()
        self.loop = asyncio.new_event_loop()
        self.proxies = proxies.Proxies(proxies.needed(self.options.max_sessions))
        self.dispatcher = dispatcher.Dispatcher(
            self.loop, self.proxies.each, self.options.balancers
        )
        self.history = History(tables.ENGINE)
        self.guard = Guard(
            self.loop,
            Lifecycle(self.history, daemon.NAME),
            Admissions(self.history, self.options.require_user, self.options.token_seconds),
            tables.Consoles(),
            messages.switch_to(daemon.FRONT_DOOR, daemon.EXPECTED.subject),
            self.options.max_sessions,
        )

    def run(self) -> None:
        state.set_proven(False)
        schema.heads()  # Alembic takes a second to load, which no open session should wait for.
        # Every desktop's bytes pass through the loop, which must not wait long for the interpreter.
        sys.setswitchinterval(0.001)
        gc.freeze()  # Nor for a collection that goes through all that was imported.
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        daemon.run(self.guard, self.dispatcher, self.proxies, self._open)

    def _open(self) -> None:
        host, insecure, secure = daemon.LISTENER
        listeners = [dispatcher.listen(host, port) for port in (secure, insecure)]
        self._serving = asyncio.run_coroutine_threadsafe(
            self.dispatcher.serve(listeners), self.loop
        )
        control.serve_metrics(*daemon.METRICS, self._metrics)
        control.serve_commands(
            {
                "status": database.status,
                "self-test": self._test,
                "sessions": lambda: len(self.guard.held()),
                "connections": self.dispatcher.count_logged_in,
                "hand-over": handover.Handover(self.guard).move_batch,
                "send-back": lambda at: handover.send_all_back(self.guard, float(at)),
                "cut": self.guard.cut_all,
            }
        )
        chores.every(BEAT_SECONDS, self.guard.beat, "The open sessions couldn't be recorded")
        chores.every(PRUNE_SECONDS, self._prune, "Old rows couldn't be pruned")
        threading.Thread(target=self._prove, daemon=True).start()

    def _prove(self) -> None:
        """The node takes no users until a login has worked, so a useless config stops a roll."""
        said = ""
        while fault := self._test():
            if fault != said:
                LOG.warning(f"The node takes no users yet. {fault}")
            said = fault
            time.sleep(_RETRY_SECONDS)
        state.set_proven(True)

    def _test(self) -> str:
        try:
            return selftest.fault(tables.selftest_console, daemon.LISTENER, daemon.EXPECTED)
        except Exception as error:
            return f"A console couldn't be issued: {log.reason(error)}"

    def _prune(self) -> None:
        tables.prune(self.options.history_days)
        History(tables.PATIENT_ENGINE).prune(self.options.history_days, self.options.token_seconds)
        last_release.drop_once_unused(self.history)

    def _metrics(self) -> str:
        guard = self.guard
        ours = metrics.of_sessions(
            len(guard.held()), guard.limit, guard.unchecked, guard.refusals, self.dispatcher.dropped
        )
        return self.proxies.metrics() + ours
