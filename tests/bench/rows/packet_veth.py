"""What a per-address limit adds to a packet that crosses a veth, against netfilter's two.

Every host ends by dropping the packet before routing, and the floor does only that. The limit is
above what the flood reaches, so that no contender saves work by dropping sooner."""

from collections.abc import Callable, Iterator
from statistics import median

from bench import servers
from bench.cpu import PINNED
from bench.figures import FLOOR, SLUICE, Figure, Samples, Verdict, cheaper
from bench.forgery import PORT, flood_command
from bench.frame import Bench
from harness import Network
from harness import run as run_command

PER_S = 1_000_000
ENTRIES = 1 << 20
PACKETS = 1 << 16

LAST_DROP = f"""table ip last {{
    chain drop_all {{ type filter hook prerouting priority 0; tcp dport {PORT} drop; }}
}}"""

OVER = f"ip saddr limit rate over {PER_S}/second burst {PER_S} packets"
METER = f"""table ip limiter {{
    set sources {{ type ipv4_addr; size {ENTRIES}; flags dynamic, timeout; timeout 10s; }}
    chain limit_all {{
        type filter hook prerouting priority raw;
        tcp dport {PORT} update @sources {{ {OVER} }} drop
    }}
}}"""

HASHLIMIT = f"""-t raw -A PREROUTING -p tcp --dport {PORT} -m hashlimit --hashlimit-name sources
    --hashlimit-mode srcip --hashlimit-above {PER_S}/second --hashlimit-burst {PER_S}
    --hashlimit-htable-size {ENTRIES} --hashlimit-htable-max {ENTRIES}
    --hashlimit-htable-expire 10000 -j DROP"""


def with_sluice(bench: Bench, network: Network) -> None:
    limits = {"packets": {"rate": f"{PER_S}/s"}}
    config = {
        "listen": [f"{network.server_ip}:{PORT}"],
        "upstream": ["127.0.0.1:1"],
        "kernel": {"interfaces": [network.interface], "mode": "tc", "limits": limits},
    }
    servers.sluice(bench, config, namespace=network.server)


SET_UPS: dict[str, Callable[[Bench, Network], object]] = {
    FLOOR: lambda bench, network: None,
    SLUICE: with_sluice,
    "nftables meter": lambda bench, network: network.server.run("nft", "-f", "-", input=METER),
    "iptables hashlimit": lambda bench, network: network.server.run("iptables", *HASHLIMIT.split()),
}


class Host:
    def __init__(self, bench: Bench, name: str, sources: int) -> None:
        self.network = bench.keep(Network())
        self.network.server.run("nft", "-f", "-", input=LAST_DROP)
        SET_UPS[name](bench, self.network)
        self.sources = sources
        self.sent = 0

    def flood(self, count: int = PACKETS) -> float:
        command = flood_command(self.network, "ack", self.sources, self.sent, count)
        self.sent += count
        return float(run_command(*PINNED, *command).stdout)


def four_times_cheaper(samples: Samples) -> Verdict:
    verdict = cheaper(4)(samples)
    if min(median(values) for values in samples.values()) <= 0:
        return Verdict(verdict.target, "lost in the noise", False)
    return verdict


def run(bench: Bench) -> Iterator[Figure]:
    bench.require_root()
    for sources in (1, 131_072, 4_194_304):
        with bench.scope() as scope:
            hosts = {name: Host(scope, name, sources) for name in SET_UPS}
            for host in hosts.values():
                host.flood(2 * PACKETS)
            # Fewer packets in all than the peers' tables hold, since a full one stops limiting.
            samples = bench.alternate(hosts, Host.flood, rounds=13, warm_up=False)
        floor = samples.pop(FLOOR)
        yield Figure(
            f"A packet across a veth, {sources:,} source{'s' * (sources > 1)}",
            "ns above a bare drop",
            {name: [a - b for a, b in zip(costs, floor)] for name, costs in samples.items()},
            four_times_cheaper,
            "Sluice is on TC here: for XDP a veth copies each packet, which a NIC does not.",
        )
