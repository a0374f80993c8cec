"""The cost of a 429 on one host, and how many requests get past a limit under the same load."""

import math
from collections.abc import Callable, Iterator

from bench import servers
from bench.contenders import STARTERS, Job, start_all
from bench.figures import FLOOR, SLUICE, Figure, Samples, Verdict, half_above_floor
from bench.frame import Bench
from bench.load import CPU_UNIT, cost_us, wrk
from bench.servers import Server

LIMIT_A_MINUTE = 600
SECONDS = 0.5


def _exact(samples: Samples) -> Verdict:
    most = LIMIT_A_MINUTE + math.ceil(LIMIT_A_MINUTE / 60 * SECONDS)
    low, high = min(samples[SLUICE]), max(samples[SLUICE])
    met = LIMIT_A_MINUTE <= low and high <= most
    return Verdict(f"{LIMIT_A_MINUTE} to {most} in every round", f"{low:g} to {high:g}", met)


def _admitted(bench: Bench, upstream: Server) -> Figure:
    def count(start: Callable[[Bench, Job], Server]) -> float:
        with bench.scope() as scope:
            server = start(scope, Job(upstream, LIMIT_A_MINUTE, "m", workers=2))
            return wrk(server.url(), SECONDS).admitted

    samples = bench.alternate(STARTERS, count, rounds=3, warm_up=False)
    title = f"Admitted in {SECONDS} s at {LIMIT_A_MINUTE} a minute, by two workers"
    return Figure(title, "requests", samples, _exact)


def run(bench: Bench) -> Iterator[Figure]:
    def measure(server: Server) -> float:
        return cost_us([server.pid], lambda: wrk(server.url(), 0.3), refused=True)

    upstream = servers.upstream(bench)
    contenders = start_all(bench, Job(upstream, count=2, window="m"))
    contenders[FLOOR] = servers.refusing_floor(bench)
    yield Figure("A 429", CPU_UNIT, bench.alternate(contenders, measure, 21), half_above_floor)
    yield _admitted(bench, upstream)
