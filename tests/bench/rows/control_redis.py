"""The control row, with the store in Redis."""

from collections.abc import Iterator

from bench.figures import Figure
from bench.frame import Bench
from bench.rows.control import measure
from harness import Redis


def run(bench: Bench) -> Iterator[Figure]:
    # A stall must show as one, and not pass for an outage.
    redis = {"url": bench.keep(Redis()).url, "timeout": "5s"}
    yield from measure(bench, {"redis": redis}, ", in Redis")
