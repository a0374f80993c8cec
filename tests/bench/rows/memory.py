"""Resident memory for counters, idle connections, churn and long bodies."""

import re
from collections.abc import Iterator
from pathlib import Path

from bench import servers
from bench.contenders import DESCRIPTORS, STARTERS, Job, sluice
from bench.cpu import family
from bench.figures import SLUICE, Figure, at_most
from bench.frame import Bench
from bench.load import KEY, wrk
from bench.servers import Server
from harness import Client, Reply, Request, Upstream, connect

MANY_KEYS = 10**12
MEBIBYTE = 1 << 20
HEAD = f"/v1/links HTTP/1.1\r\nHost: localhost\r\nX-API-Key: {KEY}\r\n"


def _memory_bytes(server: Server, field: str = "VmRSS") -> int:
    statuses = "".join(Path(f"/proc/{pid}/status").read_text() for pid in family(server.pid))
    return 1024 * sum(map(int, re.findall(rf"{field}:\s*(\d+)", statuses)))


def _counting_subjects(bench: Bench, kind: str, **fields: object) -> Server:
    limit = {"per": "header:X-API-Key", "kind": kind, "rate": "1000/30d"}
    routes = [{"match": "/v1/**", "limits": {"each": limit}}]
    server = sluice(bench, Job(servers.upstream(bench), fields={"routes": routes, **fields}))
    wrk(server.url(), 0.2)
    return server


def _counter(bench: Bench, kind: str) -> Figure:
    wanted = bench.pick(1_000_000, 50_000)
    with bench.scope() as scope:
        server = _counting_subjects(scope, kind)
        before = _memory_bytes(server)
        counters = 0
        while counters < wanted:
            counters += wrk(server.url(), 1, keys=MANY_KEYS).requests
        each = (_memory_bytes(server) - before) / counters
    note = f"The growth of the whole process, over {counters:,} counters."
    return Figure(f"A {kind} counter", "bytes", {SLUICE: [each]}, at_most(64), note)


def _idle_connection(bench: Bench) -> Figure:
    count = min(10_000, DESCRIPTORS - 200)
    samples = {}
    for name, start in STARTERS.items():
        with bench.scope() as scope:
            server = start(scope, Job(servers.upstream(scope)))
            wrk(server.url(), 0.2, connections=1)
            before = _memory_bytes(server)
            for _ in range(count):
                client = scope.keep(Client(server.address))
                assert client.get("/v1/links", {"X-API-Key": KEY}).status == 200
            samples[name] = [(_memory_bytes(server) - before) / count]
    note = "Growth after start-up, without the kernel's. nginx sets its slots aside beforehand."
    return Figure(f"One of {count:,} idle connections", "bytes", samples, at_most(2048), note)


def _churn(bench: Bench) -> Figure:
    seconds = bench.pick(4, 1)
    with bench.scope() as scope:
        server = _counting_subjects(scope, "bucket", max_counters=10_000)

        def churn() -> int:
            closing = ["Connection: close"]
            return wrk(server.url(), seconds, headers=closing, keys=MANY_KEYS).requests

        # The overflow counters and the store's file cache are bounded, but slow to fill.
        wrk(server.url(), bench.pick(15, 1), keys=MANY_KEYS)
        churn()
        before = _memory_bytes(server)
        visits = churn()
        growth = (_memory_bytes(server) - before) / visits
    title = "Growth when each request has a new connection and subject"
    note = f"Over {visits:,} requests, once the table of 10,000 counters is full."
    return Figure(title, "bytes a request", {SLUICE: [growth]}, at_most(1), note)


def _long_bodies(bench: Bench) -> Figure:
    pieces = bench.pick(1024, 128)
    piece = bytes(MEBIBYTE)
    length = f"Content-Length: {pieces * MEBIBYTE}\r\n\r\n"

    def swallow_and_return(request: Request) -> bytes:
        for _ in range(pieces):
            request.connection.read(MEBIBYTE)
        request.connection.send(f"HTTP/1.1 200 OK\r\n{length}")
        for _ in range(pieces - 1):
            request.connection.send(piece)
        return piece

    with bench.scope() as scope:
        upstream = scope.keep(Upstream())
        upstream.reads_bodies = False
        upstream.script(Reply(), swallow_and_return)
        config = {"upstream": [upstream.address], "http": {"max_body_bytes": 2 << 30}}
        server, daemon = servers.sluice(scope, config)
        daemon.get()
        before = _memory_bytes(server)
        Path(f"/proc/{server.pid}/clear_refs").write_text("5")  # forgets the peak so far
        connection = scope.keep(connect(server.address))
        connection.send(f"POST {HEAD}{length}")
        for _ in range(pieces):
            connection.send(piece)
        assert connection.read_response_head().status == 200
        for _ in range(pieces):
            connection.read(MEBIBYTE)
        growth = (_memory_bytes(server, "VmHWM") - before) / 1024
    title = f"Peak growth while {pieces:,} MiB is streamed each way"
    return Figure(title, "KiB", {SLUICE: [growth]}, at_most(1024))


def run(bench: Bench) -> Iterator[Figure]:
    yield _counter(bench, "bucket")
    yield _counter(bench, "fixed")
    yield _idle_connection(bench)
    yield _churn(bench)
    yield _long_bodies(bench)
