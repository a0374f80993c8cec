"""What a request costs with many keys or routes, against what it costs with ten."""

import hashlib
import json
from collections.abc import Iterator

from bench import servers
from bench.contenders import Job, sluice, sluice_daemon
from bench.figures import Figure, within
from bench.frame import Bench
from bench.load import CPU_UNIT, cost_us, wrk
from bench.servers import Server

FEW = 10
TOLERANCE = 1.15


def _with_keys(bench: Bench, upstream: Server, count: int) -> Server:
    """Each key has its own account, and a counter that outlives the run."""
    limit = {"per": "key", "kind": "fixed", "rate": "1000000000/month"}
    job = Job(upstream, fields={"plans": {"pro": {"limits": {"links": limit}}}})
    server, daemon = sluice_daemon(bench, job)
    path = bench.new_folder() / "accounts.jsonl"
    with path.open("w") as file:
        for number in range(1, count):  # key-0 is there already
            keys = [f"sha256:{hashlib.sha256(b'key-%d' % number).hexdigest()}"]
            print(json.dumps({"account": f"a{number}", "plan": "pro", "keys": keys}), file=file)
    daemon.ctl("account", "import", path)
    return server


def _with_routes(bench: Bench, upstream: Server, count: int) -> Server:
    """The route that the load matches is the last, and the others share its first segment."""
    patterns = [f"/v1/thing{number}/*" for number in range(count - 1)] + ["/v1/links"]
    routes = [{"match": pattern, "auth": "required"} for pattern in patterns]
    return sluice(bench, Job(upstream, fields={"routes": routes}))


def _compare(bench: Bench, noun: str, by_count: dict[int, Server]) -> Figure:
    def measure(count: int) -> float:
        server = by_count[count]
        keys = count if noun == "keys" else None
        return cost_us([server.pid], lambda: wrk(server.url(), 0.3, keys=keys))

    counts = {f"{count:,} {noun}": count for count in by_count}
    few, many = counts
    samples = bench.alternate(counts, measure, rounds=15)
    return Figure(f"A request among {many}", CPU_UNIT, samples, within(TOLERANCE, few, many))


def run(bench: Bench) -> Iterator[Figure]:
    upstream = servers.upstream(bench)
    sizes = [("keys", _with_keys, bench.pick(1_000_000, 20_000)), ("routes", _with_routes, 1000)]
    for noun, start, many in sizes:
        with bench.scope() as scope:
            by_count = {count: start(scope, upstream, count) for count in (FEW, many)}
            yield _compare(scope, noun, by_count)
