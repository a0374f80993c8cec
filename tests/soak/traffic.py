"""Runs every client and flood at once, each on a thread, and records what becomes of them."""

import itertools
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from ipaddress import ip_network
from typing import Self

from harness import wait_until
from soak import clients
from soak.floods import Dialler, Forger
from soak.journal import Attempt, Journal
from soak.scenario import CALLERS, HAMMERS, OUTLAWS, VISITORS, VISITS_PER_S

WAVE_PAUSE_S = 0.1


class Traffic:
    """Make it on a thread that is inside the soak's namespace, which its threads inherit."""

    def __init__(self, journal: Journal, seed: int) -> None:
        self._journal = journal
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self._sockets = ExitStack()
        for caller in CALLERS:
            client = self._sockets.enter_context(clients.client_at(caller.source))
            self._record(caller.name, partial(clients.ask, caller, client), clients.PAUSE_S)

        visitors = itertools.cycle(map(str, ip_network(VISITORS).hosts()))
        outlaws, hammers = itertools.cycle(OUTLAWS.values()), itertools.cycle(HAMMERS)
        self._record("visitor", lambda: clients.visit(next(visitors)), 1 / VISITS_PER_S)
        self._record("outlaw", lambda: clients.knock(next(outlaws)), clients.PAUSE_S)
        self._record("hammer", lambda: clients.hammer(next(hammers)), 1)

        self._forger, dialler = Forger(seed), Dialler()
        journal.attempts["dialler"] = dialler.attempts
        floods: list[Forger | Dialler] = [self._forger, dialler]
        for flood in floods:
            self._sockets.enter_context(flood.raw)
            self._repeat(flood.send_wave, WAVE_PAUSE_S)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        self._sockets.close()
        self._journal.forged_packets = self._forger.sent

    def wait_for_answers(self) -> None:
        """Waits until each caller has had an answer to a request that it sends from now on."""
        since = time.monotonic()

        def is_answered(name: str) -> bool:
            latest = self._journal.attempts[name][-1:]
            return any(each.began > since and each.outcome.isdigit() for each in latest)

        for caller in CALLERS:
            what = f"an answer to the caller {caller.name}"
            wait_until(partial(is_answered, caller.name), what, 2 * clients.PATIENCE_S)

    def _record(self, name: str, attempt: Callable[[], str], pause_s: float) -> None:
        attempts = self._journal.attempts[name]

        def record() -> None:
            began = time.monotonic()
            try:
                outcome = attempt()
            except (OSError, EOFError) as error:
                outcome = type(error).__name__
            attempts.append(Attempt(began, time.monotonic(), outcome))

        self._repeat(record, pause_s)

    def _repeat(self, work: Callable[[], None], pause_s: float) -> None:
        def repeat() -> None:
            try:
                while not self._stopping.wait(pause_s):
                    work()
            except Exception as error:
                self._journal.breakdowns.append(f"a client failed: {error!r}")

        self._threads.append(threading.Thread(target=repeat, daemon=True))
        self._threads[-1].start()
