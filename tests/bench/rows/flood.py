"""Honest clients, while 200 connections from 10 addresses ignore their 429s, across a veth."""

import itertools
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import quantiles

from bench import servers
from bench.contenders import STARTERS, Job
from bench.cpu import CONTENDER_CPU, LOAD_CPU, CpuMeter
from bench.figures import SLUICE, Figure, at_most, cheaper, within
from bench.frame import PROGRAMS, Bench
from bench.load import KEY
from bench.servers import Server
from harness import Client, Namespace, Network, Process
from harness.places import split_address

ABUSERS, HONEST = Network.client_ips[:10], Network.client_ips[10:]
LIMIT_A_SECOND = 50  # for each address
HONEST_PAUSE_S = 0.005  # so each honest address sends 20 requests a second
REQUESTS_A_CONNECTION = 20
QUIET = "Sluice, no flood"


@dataclass(frozen=True)
class Outcome:
    cpu_s: float
    p99_us: float
    lost: int
    answered: int  # of the abusers' requests


def _receive_threads() -> set[int]:
    found = set()
    for path in Path("/proc").glob("[0-9]*/comm"):
        with suppress(OSError):
            if path.read_text().startswith(f"napi/{Network.interface}-"):
                found.add(int(path.parent.name))
    return found


def _receive_on(host: Namespace, cpu: int) -> set[int]:
    """A veth receives on the sender's time. This gives the work to threads that can be charged."""
    others = _receive_threads()
    # A veth skips its receive queue unless it has GRO and its peer lacks TSO.
    host.run("ethtool", "--offload", Network.interface, "gro", "on", "tso", "off")
    host.run("tee", f"/sys/class/net/{Network.interface}/threaded", input="1")
    threads = _receive_threads() - others
    assert threads, "the kernel's receive threads cannot be seen from here"
    for thread in threads:
        os.sched_setaffinity(thread, {cpu})
    return threads


def _behave(server: Server, host: Namespace, seconds: int) -> tuple[float, int]:
    """Returns the honest clients' p99, which includes connecting, and how many requests failed."""
    clients = [Client(server.address, source, timeout=2) for source in HONEST]
    latencies_us, lost = [], 0
    end = time.monotonic() + seconds
    with host.entered():
        for turn, client in enumerate(itertools.cycle(clients)):
            started = time.monotonic()
            if started > end:
                break
            try:
                lost += client.get("/v1/links", {"X-API-Key": KEY}).status != 200
            except (OSError, EOFError):
                lost += 1
            latencies_us.append(1e6 * (time.monotonic() - started))
            if (turn // len(clients) + 1) % REQUESTS_A_CONNECTION == 0:
                client.close()
            time.sleep(max(started + HONEST_PAUSE_S - time.monotonic(), 0))
    for client in clients:
        client.close()
    return quantiles(latencies_us, n=100, method="inclusive")[98], lost


def _flood(bench: Bench, server: Server, host: Namespace, seconds: int) -> Process:
    # The abusers stand for other machines, so they must not take the honest clients' CPU.
    hammer = ["chrt", "--idle", "0", str(PROGRAMS / "hammer"), str(seconds)]
    command = host.command(*hammer, *split_address(server.address), *ABUSERS)
    return bench.keep(Process(command, bench.new_folder() / "log"))


def _trial(
    bench: Bench, start: Callable[[Bench, Job], Server], seconds: int, flooded: bool = True
) -> Outcome:
    with bench.scope() as scope:
        network = scope.keep(Network())
        job = Job(
            servers.upstream(scope, namespace=network.server),
            count=LIMIT_A_SECOND,
            per="address",
            host=network.server_ip,
            namespace=network.server,
            fields={"kernel": {"interfaces": [network.interface], "mode": "xdp"}},
        )
        server = start(scope, job)
        _receive_on(network.client, LOAD_CPU)
        meter = CpuMeter([server.pid, *_receive_on(network.server, CONTENDER_CPU)])
        hammer = _flood(scope, server, network.client, seconds) if flooded else None
        p99_us, lost = _behave(server, network.client, seconds)
        assert not hammer or hammer.wait() == 0, hammer.log
        return Outcome(meter.elapsed_ns() / 1e9, p99_us, lost, int(hammer.log) if hammer else 0)


def run(bench: Bench) -> Iterator[Figure]:
    bench.require_root()
    seconds = bench.pick(30, 3)
    outcomes = {name: _trial(bench, start, seconds) for name, start in STARTERS.items()}
    quiet = _trial(bench, STARTERS[SLUICE], seconds // 2, flooded=False)

    def column(name: str) -> dict[str, list[float]]:
        return {contender: [getattr(outcome, name)] for contender, outcome in outcomes.items()}

    yield Figure(
        f"{seconds} s of abusers who ignore their 429s",
        "seconds of CPU, the kernel's included",
        column("cpu_s"),
        cheaper(10),
        "Serving the honest clients is included.",
    )
    latencies = column("p99_us") | {QUIET: [quiet.p99_us]}
    yield Figure("Honest clients' p99 during that flood", "µs", latencies, within(2, QUIET))
    yield Figure("Honest requests lost in that flood", "requests", column("lost"), at_most(0))
    yield Figure("Abusers' requests answered in that flood", "requests", column("answered"))
