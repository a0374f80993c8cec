"""The cost of a request that is admitted and forwarded, on one host."""

from collections.abc import Iterator

from bench import servers
from bench.contenders import Job, start_all
from bench.figures import FLOOR, Figure, half_above_floor
from bench.frame import Bench
from bench.load import CPU_UNIT, cost_us, wrk


def run(bench: Bench) -> Iterator[Figure]:
    upstream = servers.upstream(bench)
    contenders = start_all(bench, Job(upstream))
    contenders[FLOOR] = servers.relaying_floor(bench, upstream)
    samples = bench.alternate(
        contenders, lambda server: cost_us([server.pid], lambda: wrk(server.url(), 0.3)), rounds=21
    )
    yield Figure("A forwarded request", CPU_UNIT, samples, half_above_floor)
