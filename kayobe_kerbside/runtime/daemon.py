"""The proxy container's one program: Kerbside's daemon, with the dispatcher and the guard in it."""

import asyncio
import gc
import sys
import threading
import time
from importlib import metadata
from typing import Any

from ..common.declaration import digests
from . import chores, log, metrics, settings, state
from .db import database, schema
from .log import LOG
from .proxy import control, dispatcher, handover, messages, profile_trial, proxies, selftest
from .proxy.guard import Guard
from .proxy.meter import RoundTrip
from .sessions import declared, last_release, nodes
from .sessions.admission import Admissions
from .sessions.history import BEAT_SECONDS, History
from .sessions.lifecycle import Lifecycle
from .upstream import daemon, tables

PRUNE_SECONDS = 3600
_RETRY_SECONDS = 3
_TIMING_SECONDS = 5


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
        self.door = selftest.Door(tables.selftest_console, daemon.LISTENER, daemon.EXPECTED)
        self.delay, self.distributions = RoundTrip(), metrics.Distributions()
        self.facts = {
            "limit": self.options.max_sessions,
            "version": self.options.version,
            "kerbside_version": metadata.version("kerbside"),
            "certificate_ends": metrics.certificate_end(),
        }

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
                "status": self._status,
                "self-test": self._test,
                "try-profiles": self._try_profiles,
                "sessions": lambda: len(self.guard.held()),
                "connections": self.dispatcher.count_logged_in,
                "hand-over": handover.Handover(self.guard).move_batch,
                "send-back": lambda at: handover.send_all_back(self.guard, float(at)),
                "cut": self.guard.cut_all,
            }
        )
        chores.every(BEAT_SECONDS, self._beat, "The open sessions couldn't be recorded")
        chores.every(_TIMING_SECONDS, self._time_itself, "The node couldn't be timed")
        chores.every(_TIMING_SECONDS, self._report, "The node's state couldn't be recorded")
        chores.every(PRUNE_SECONDS, self._prune, "Old rows couldn't be pruned")
        threading.Thread(target=self._prove, daemon=True).start()

    def _beat(self) -> None:
        self.distributions.observe(self.guard.beat(self.delay.milliseconds))

    def _time_itself(self) -> None:
        """Times a link through the dispatcher and a proxy, which each desktop's bytes pass too."""
        self.delay.ask()
        proxies.demands_tls(daemon.LISTENER.host, daemon.LISTENER.port)
        self.delay.answer()

    def _report(self) -> None:
        holds = {
            nodes.DRAINED: state.is_drained() or state.draining(),
            nodes.DOWN: not (state.proxy_answers() and state.is_proven()),
            nodes.RESTART_PENDING: state.is_restart_pending(),
        }
        now = next((name for name, is_so in holds.items() if is_so), nodes.SERVING)
        nodes.report(
            self.history, daemon.NAME, state=now, sessions=len(self.guard.held()), **self.facts
        )

    def _status(self) -> dict[str, Any]:
        status: dict[str, Any] = database.status()
        if status["schema"] == status["schema_wanted"]:
            status["declared"] = digests(declared.whole(self.history))
        return status

    def _try_profiles(self) -> dict[str, str]:
        """Gives what went wrong with each, or nothing. Those that say the same are tried once."""
        profiles, permitted = declared.named_profiles(self.history), daemon.permitted_channels()
        alike = {each[1:]: each for each in profiles}
        faults = {
            rules: profile_trial.fault(self.door, self.guard, each, permitted)
            for rules, each in alike.items()
        }
        return {each.name: faults[each[1:]] for each in profiles}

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
            return selftest.fault(self.door)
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
        return self.proxies.metrics() + ours + self.distributions.text(self.delay.milliseconds)
