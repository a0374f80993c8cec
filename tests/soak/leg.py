"""One leg of a soak: a mode and a store, from an empty state folder to a clean stop."""

import random
import re
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from harness import Redis, Upstream, free_address, wait_until
from soak.journal import Action, Journal, Span, Step
from soak.ledger import Ledger
from soak.machine import HOST_BACK_IP, Machine
from soak.node import Node
from soak.plants import Plant
from soak.schedule import REPLACING, plan_actions
from soak.traffic import Traffic

OUTAGE_S = 0.4

# Redis logs a write before it answers, so it loses none when it is killed.
DURABLE = ["appendonly yes", "appendfsync no"]

CARD = "/sys/bus/virtio/drivers/virtio_net"


class Leg:
    """Run it on a thread that is inside the machine's namespace."""

    def __init__(self, machine: Machine, journal: Journal, seed: int, plants: list[Plant]) -> None:
        self._machine = machine
        self._journal = journal
        self._seed = seed
        self._plants = plants
        self._redis: Redis | None = None

    def run(self, duration_s: float, log_path: Path) -> None:
        journal = self._journal
        with ExitStack() as stack:
            upstream = stack.enter_context(Upstream(free_address(HOST_BACK_IP)))
            if journal.store == "redis":
                self._redis = stack.enter_context(Redis(*DURABLE, host=HOST_BACK_IP))
            redis_url = self._redis.url if self._redis else None
            self._node = Node(self._machine, journal.mode, upstream.address, redis_url)
            stack.callback(self._collect_logs, log_path)
            self._node.start()
            self._ledger = Ledger(self._node, random.Random(self._seed))
            with Traffic(journal, self._seed) as traffic:
                traffic.wait_for_answers()
                self._sample()
                seed = f"{self._seed} {journal.name}"
                for action in plan_actions(journal.store, seed, duration_s):
                    self._step(action, traffic)
                    self._sample()
            self._stop()

    def _step(self, action: Action, traffic: Traffic) -> None:
        if action == Action.RAISE_LIMIT and self._ledger.limit_is_raised:
            action = Action.LOWER_LIMIT
        actions: dict[Action, Callable[[], object]] = {
            Action.RELOAD: self._reload,
            Action.RAISE_LIMIT: self._ledger.toggle_limit,
            Action.LOWER_LIMIT: self._ledger.toggle_limit,
            Action.CHURN_BANS: lambda: self._journal.lost_changes.extend(self._ledger.churn_bans()),
            Action.CHURN_KEYS: self._churn_keys,
            Action.FLAP: self._flap,
            Action.REPLUG: self._replug,
            Action.RESTART_REDIS: self._restart_redis,
            Action.KILL: self._kill,
            Action.UPGRADE: self._node.upgrade,
        }
        began = time.monotonic()
        done = float("inf")
        try:
            actions[action]()
            done = time.monotonic()
            self._wait_for_recovery()
            traffic.wait_for_answers()
        finally:
            self._journal.steps.append(Step(began, time.monotonic(), action, done))
        if action in REPLACING:
            self._journal.lost_changes += [f"after {action}, {it}" for it in self._ledger.audit()]
            self._journal.audits += 1
        for plant in self._plants:
            plant.after_step(self._node, self._redis)

    def _reload(self) -> None:
        self._node.write_new_edition()
        self._node.ctl("reload")

    def _churn_keys(self) -> None:
        self._ledger.change_plan()
        self._ledger.toggle_key()

    def _flap(self) -> None:
        self._machine.run(f"ip link set eth0 down; sleep {OUTAGE_S}; plug-in")

    def _replug(self) -> None:
        """The interface vanishes with whatever was attached to it, and a new one takes its name."""
        self._machine.run(f"echo virtio0 >{CARD}/unbind; echo virtio0 >{CARD}/bind; plug-in")

    def _restart_redis(self) -> None:
        assert self._redis
        self._redis.kill()
        time.sleep(2 * OUTAGE_S)
        self._redis.start()

    def _kill(self) -> None:
        self._ledger.toggle_key()  # so that the kill comes straight after an acknowledgement
        began = time.monotonic()
        self._node.signal("KILL")
        self._journal.kills.append(Span(began, time.monotonic()))
        for plant in self._plants:
            plant.while_dead(self._node, self._redis)
        self._node.start()

    def _wait_for_recovery(self) -> None:
        def has_recovered() -> bool:
            self._status = self._node.ctl("status")
            [interface] = self._status["kernel"]["interfaces"]
            is_filtered = interface["attached"] and interface["mode"] == self._journal.mode
            return bool(is_filtered and self._status["store"]["healthy"])

        wait_until(has_recovered, "the filter to be attached and the store to be healthy")

    def _sample(self) -> None:
        values = self._machine.read_numbers(f"measure {self._node.pid}")
        if self._journal.steps:
            values["listed"] = self._status["kernel"]["listed"]
            values["counters"] = self._status["store"]["counters"]
            values["kernel_drops"] = self._status["kernel"]["dropped"]
        if self._redis:
            keys, expiring = re.findall(r"\b(?:keys|expires)=(\d+)", self._redis.call("INFO"))
            values["redis_keys"] = int(keys)
            values["redis_lasting_keys"] = int(keys) - int(expiring)
        self._journal.samples.append((time.monotonic(), values))

    def _stop(self) -> None:
        def find_leftovers() -> list[str]:
            counts = self._machine.read_numbers(
                "bpf_census; echo processes $(pidof sluiced | wc -w)"
            )
            return [f"{count:g} {name} remain" for name, count in counts.items() if count]

        signal = "KILL" if any(plant.kills_at_end for plant in self._plants) else "TERM"
        status = self._node.signal(signal)
        assert status == 0 or signal != "TERM", f"the daemon exited with {status}"
        # The kernel frees BPF objects a little after their last use.
        with suppress(AssertionError):
            wait_until(lambda: not find_leftovers(), timeout=10)
        self._journal.leftovers += find_leftovers()

    def _collect_logs(self, log_path: Path) -> None:
        log_path.write_text(self._node.read_logs())
        self._journal.kernel_complaints += self._machine.take_complaints()
