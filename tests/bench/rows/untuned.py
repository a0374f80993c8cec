"""Shapes of load that Sluice was not tuned for."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from bench import servers
from bench.contenders import DESCRIPTORS, STARTERS, Job, sluice_daemon, start_all
from bench.cpu import CpuMeter
from bench.figures import SLUICE, Figure, at_most
from bench.frame import Bench
from bench.load import CPU_UNIT, Load, cost_us, wrk


def _compare(bench: Bench, title: str, job: Job, generate: Callable[[str], Load]) -> Figure:
    def measure(server: servers.Server) -> float:
        return cost_us([server.pid], lambda: generate(server.url()))

    with bench.scope() as scope:
        return Figure(title, CPU_UNIT, scope.alternate(start_all(scope, job), measure, rounds=5))


def _latency(bench: Bench, job: Job) -> Figure:
    with bench.scope() as scope:
        samples = scope.alternate(
            start_all(scope, job), lambda server: wrk(server.url(), 0.3, 1).p50_us, rounds=5
        )
    return Figure("One connection: the median wait for an answer", "µs", samples)


def _crowd(bench: Bench) -> Iterator[Figure]:
    # Each may have an upstream connection beside it.
    count = min(10_000, DESCRIPTORS // 2 - 100)

    # One upstream has too few descriptors for the pools of all three, so each round has its own.
    def measure(start: Callable[[Bench, Job], servers.Server]) -> tuple[float, int]:
        with bench.scope() as scope:
            server = start(scope, Job(servers.upstream(scope)))
            meter = CpuMeter([server.pid])
            load = wrk(server.url(), 2.5, count)
            return meter.elapsed_ns() / load.admitted / 1000, load.refused + load.errors

    rounds = bench.alternate(STARTERS, measure, rounds=3, warm_up=False)
    costs = {name: [cost for cost, _ in results] for name, results in rounds.items()}
    failures = {name: [sum(failed for _, failed in results)] for name, results in rounds.items()}
    yield Figure(f"{count:,} busy connections", CPU_UNIT, costs, note="Opening them is included.")
    yield Figure("Requests that failed on those connections", "requests", failures, at_most(0))


def _reloads(bench: Bench, job: Job) -> Iterator[Figure]:
    server, daemon = sluice_daemon(bench, job)
    times_ms = []
    with ThreadPoolExecutor() as pool:
        running = pool.submit(wrk, server.url(), bench.pick(3, 1))
        while not running.done():
            started = time.monotonic()
            daemon.reload()
            times_ms.append(1000 * (time.monotonic() - started))
            time.sleep(0.1)
    load = running.result()
    yield Figure("`sluicectl reload` under full load", "ms", {SLUICE: times_ms})
    title = f"Requests that failed, of {load.requests:,}, during {len(times_ms)} reloads"
    yield Figure(title, "requests", {SLUICE: [load.refused + load.errors]}, at_most(0))


def run(bench: Bench) -> Iterator[Figure]:
    job = Job(servers.upstream(bench))
    yield _compare(bench, "One connection", job, lambda url: wrk(url, 0.3, 1))
    yield _latency(bench, job)
    closing = ["Connection: close"]
    yield _compare(bench, "A connection a request", job, lambda url: wrk(url, 0.3, 64, closing))
    yield from _crowd(bench)
    large = Job(servers.upstream(bench, body_bytes=1_000_000), large_bodies=True)
    yield _compare(bench, "Replies of 1 MB", large, lambda url: wrk(url, 0.3, 16))
    shared = Job(job.upstream, workers=2)
    title = "Two workers, sharing the CPUs with the load"
    yield _compare(bench, title, shared, lambda url: wrk(url, 0.3))
    yield from _reloads(bench, job)
