"""Limits shared through Redis, whose CPU time is counted, against nginx with Lua."""

import hashlib
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass

from bench import servers
from bench.cpu import PINNED, CpuMeter
from bench.figures import SLUICE, Figure, at_most, cheaper
from bench.frame import Bench
from bench.load import CPU_UNIT, KEY, cost_us, wrk
from bench.servers import Server
from harness import Client, Config, Redis, free_address, wait_until
from harness.redis_groups import RedisCluster

PEER = "nginx with Lua"
MANY_KEYS = 100_000
DAY_S = 86_400


@dataclass(frozen=True)
class Job:
    """Admit `count` requests of each of `keys` in `period_s`."""

    upstream: Server
    keys: int = 1
    count: int = 1_000_000
    period_s: int = 1


@dataclass(frozen=True)
class Limiter:
    front: Server
    stores: list[Redis]

    @property
    def store_pids(self) -> list[int]:
        return [store.process.pid for store in self.stores]

    @property
    def pids(self) -> list[int]:
        return [self.front.pid, *self.store_pids]


def sluice(bench: Bench, job: Job, cluster: RedisCluster | None = None) -> Limiter:
    stores = cluster.nodes if cluster else [bench.keep(Redis(wrapper=PINNED))]
    limit = {"per": "key", "kind": "bucket", "rate": f"{job.count}/{job.period_s}s"}
    # A stall must not pass for an outage, in which decisions are local and cheap.
    redis: Config = {"url": stores[0].url, "cluster": bool(cluster), "timeout": "5s"}
    config = {
        "upstream": [job.upstream.address],
        "redis": redis,
        "escalate": False,
        "rejections": {"rate": "100000/min"},
        "plans": {"pro": {"limits": {"links": limit}}},
        "routes": [{"match": "/v1/**", "auth": "required"}],
    }
    server, daemon = servers.sluice(bench, config)
    accounts = bench.new_folder() / "accounts.jsonl"
    records = ({"account": f"a{n}", "plan": "pro", "keys": [f"key-{n}"]} for n in range(job.keys))
    accounts.write_text("".join(json.dumps(record) + "\n" for record in records))
    daemon.ctl("account", "import", accounts)
    daemon.ctl("account", "list")  # finishes the indexing that follows an import

    def has_met_every_key() -> bool:
        wrk(server.url(), 1, keys=job.keys)
        return bool(daemon.ctl_json("status")["store"]["keys"] == job.keys)

    if job.keys > 1:
        wait_until(has_met_every_key, "a warm cache", 60)
    return Limiter(server, stores)


def nginx(bench: Bench, job: Job) -> Limiter:
    store, folder, address = bench.keep(Redis(wrapper=PINNED)), bench.new_folder(), free_address()
    (folder / "accounts").write_text("".join(f"key-{n} a{n};\n" for n in range(job.keys)))
    values = {
        "address": address,
        "upstream": job.upstream.address,
        "accounts": folder / "accounts",
        "redis_port": store.port,
        "digest": store.call("SCRIPT", "LOAD", (servers.PEERS / "redis-bucket.lua").read_text()),
        "count": job.count,
        "period_us": job.period_s * 1_000_000,
    }
    config = servers.fill_in("nginx-redis.conf", folder, values)
    return Limiter(servers.nginx(bench, config, address), [store])


def both(bench: Bench, job: Job) -> dict[str, Limiter]:
    return {SLUICE: sluice(bench, job), PEER: nginx(bench, job)}


def forwarding(
    bench: Bench, title: str, limiters: dict[str, Limiter], keys: int, factor: float | None
) -> Iterator[Figure]:
    def measure(limiter: Limiter) -> tuple[float, float]:
        whole, stores = CpuMeter(limiter.pids), CpuMeter(limiter.store_pids)
        total = cost_us(limiter.pids, lambda: wrk(limiter.front.url(), 0.5, keys=keys))
        return total, total * stores.elapsed_ns() / whole.elapsed_ns()

    samples = bench.alternate(limiters, measure, rounds=7)
    totals, shares = ({name: [s[i] for s in samples[name]] for name in samples} for i in (0, 1))
    yield Figure(title, CPU_UNIT, totals, cheaper(factor) if factor else None)
    yield Figure(f"{title}: Redis's share", CPU_UNIT, shares)


def refusing(bench: Bench, upstream: Server) -> Iterator[Figure]:
    job = Job(upstream, count=1000, period_s=365 * DAY_S)
    limiters = both(bench, job)
    admitted = {name: [wrk(each.front.url(), 0.5).admitted] for name, each in limiters.items()}
    yield Figure("Admitted through Redis, of 1,000", "requests", admitted, at_most(job.count))
    samples = bench.alternate(
        limiters, lambda each: cost_us(each.pids, lambda: wrk(each.front.url(), 0.3), True), 9
    )
    yield Figure("A repeated 429, through Redis", CPU_UNIT, samples, cheaper(5))


def news_delay_ms(limiter: Limiter) -> float:
    """From sending a plain write that revokes or restores a key, to the answer that shows it."""
    name, slowest_s = f"sluice:key:{hashlib.sha256(KEY.encode()).hexdigest()}", 0.0
    with Client(limiter.front.address) as client:
        for account, status in (("", 401), ("a0", 200)):
            started = time.monotonic()
            limiter.stores[0].call("SET", name, account)
            while client.get("/v1/links", key=KEY).status != status:
                assert time.monotonic() - started < 5, "the write was not heard"
            slowest_s = max(slowest_s, time.monotonic() - started)
    return slowest_s * 1000


def run(bench: Bench) -> Iterator[Figure]:
    upstream = servers.upstream(bench)
    with bench.scope() as scope:
        limiters = both(scope, Job(upstream))
        yield from forwarding(scope, "Forwarded through Redis, one key", limiters, 1, 2.5)
        latencies = scope.alternate(
            limiters, lambda each: wrk(each.front.url(), 0.3, connections=1).p50_us, rounds=5
        )
        yield Figure("A lone request through Redis", "µs, median latency", latencies)
        delays = scope.alternate({SLUICE: limiters[SLUICE]}, news_delay_ms, rounds=9)
        yield Figure("A plain write to Redis reaches a node", "ms", delays, at_most(100))
    with bench.scope() as scope:
        # At a rate that leaves every counter in Redis between its requests.
        limiters = both(scope, Job(upstream, MANY_KEYS, count=1000, period_s=3600))
        yield from forwarding(
            scope, "Forwarded through Redis, 100,000 keys", limiters, MANY_KEYS, 2.5
        )
    with bench.scope() as scope:
        yield from refusing(scope, upstream)
    cluster = bench.keep(RedisCluster(wrapper=PINNED))
    limiters = {SLUICE: sluice(bench, Job(upstream, keys=10_000), cluster)}
    for keys, label in ((1, "one key"), (10_000, "10,000 keys")):
        yield from forwarding(bench, f"Forwarded through a Cluster, {label}", limiters, keys, None)
