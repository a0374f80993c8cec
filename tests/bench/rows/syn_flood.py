"""Known clients' connections during a SYN flood from forged sources, with `newcomers` on."""

import itertools
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import mean

from bench import servers
from bench.figures import SLUICE, Figure, at_least
from bench.forgery import PORT, Flood
from bench.frame import Bench
from harness import Daemon, Network

SOURCES = 4_194_304
BEFORE_SECOND_SYN_S = 0.9
PACKETS_A_SEND = 1 << 16
FLOOD_MAX_S = 30


def is_served(daemon: Daemon, network: Network, source: str) -> bool:
    try:
        reply = daemon.get(source=source, namespace=network.client, timeout=BEFORE_SECOND_SYN_S)
    except OSError:
        return False
    return reply.status == 200


def send_for_a_while(flood: Flood, sends: int) -> list[float]:
    """The nanoseconds a packet of each send. A slow machine stops early."""
    deadline = time.monotonic() + FLOOD_MAX_S
    return [flood.send(PACKETS_A_SEND) for _ in range(sends) if time.monotonic() < deadline]


def run(bench: Bench) -> Iterator[Figure]:
    bench.require_root()
    network = bench.keep(Network())
    # Answers to forged sources end at the client host, which forwards nothing.
    network.server.ip(f"route add 10.0.0.0/8 via {network.client_ips[0]}")
    config = {
        "listen": [f"{network.server_ip}:{PORT}"],
        "upstream": [servers.upstream(bench, namespace=network.server).address],
        "kernel": {"interfaces": [network.interface], "limits": {"newcomers": {"rate": "2000/s"}}},
    }
    _, daemon = servers.sluice(bench, config, wrapper=(), namespace=network.server)
    assert all(is_served(daemon, network, source) for source in network.client_ips)

    flood = Flood(bench, network, "syn", SOURCES)
    clients = itertools.cycle(network.client_ips)
    results = []
    with ThreadPoolExecutor() as threads:
        sending = threads.submit(send_for_a_while, flood, bench.pick(SOURCES // PACKETS_A_SEND, 4))
        while not sending.done():
            results.append(is_served(daemon, network, next(clients)))
    costs_ns = sending.result()

    dropped = daemon.ctl_json("status")["kernel"]["drops"]["newcomers"]
    yield Figure(
        f"Known clients during a SYN flood from {len(costs_ns) * PACKETS_A_SEND:,} forged sources",
        "% of connections served at the first try",
        {SLUICE: [100 * mean(results)]},
        at_least(99.9),
        f"{sum(results):,} of {len(results):,} connections. The forged SYNs came at "
        f"{1000 / mean(costs_ns):.2f} million a second, and {dropped:,} were dropped.",
    )
