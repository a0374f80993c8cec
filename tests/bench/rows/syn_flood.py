"""Known clients' connections during a SYN flood from forged sources, with `newcomers` on."""

import itertools
from collections.abc import Iterator

from bench import servers
from bench.cpu import PINNED
from bench.figures import SLUICE, Figure, at_least
from bench.forgery import PORT, flood_command
from bench.frame import Bench
from harness import Daemon, Network, Process

SOURCES = 4_194_304
BEFORE_SECOND_SYN_S = 0.9


def is_served(daemon: Daemon, network: Network, source: str) -> bool:
    try:
        reply = daemon.get(source=source, namespace=network.client, timeout=BEFORE_SECOND_SYN_S)
    except OSError:
        return False
    return reply.status == 200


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

    packets = bench.pick(2 * SOURCES, SOURCES // 8)
    command = [*PINNED, *flood_command(network, "syn", SOURCES, 0, packets)]
    flood = bench.keep(Process(command, bench.new_folder() / "flood.log"))
    sources = itertools.takewhile(lambda _: flood.running, itertools.cycle(network.client_ips))
    results = [is_served(daemon, network, source) for source in sources]
    assert flood.wait() == 0, flood.log

    dropped = daemon.ctl_json("status")["kernel"]["drops"]["newcomers"]
    yield Figure(
        f"Known clients during a SYN flood from {SOURCES:,} forged sources",
        "% of connections served at the first try",
        {SLUICE: [100 * sum(results) / len(results)]},
        at_least(99.9),
        f"{len(results):,} connections, among {packets:,} forged SYNs at "
        f"{1000 / float(flood.log):.2f} million a second, of which {dropped:,} were dropped.",
    )
