"""What a per-address limit adds to a packet that crosses a veth, against netfilter's two.

Every host ends by dropping the packet before routing, and the floor does only that. The limit is
above what the flood reaches, so that no contender saves work by dropping sooner. The send call
costs far more than any filter, so the hosts take many short turns, and each turn is compared with
the floor's of the same round."""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

from bench import servers
from bench.figures import FLOOR, SLUICE, Figure, Samples, Verdict, cheaper
from bench.forgery import PORT, Flood
from bench.frame import PROGRAMS, Bench
from harness import Network

PER_S = 1_000_000
ENTRIES = 1 << 20

# Fewer packets in all than the peers' tables hold, since a full one stops limiting.
WARM_UP_PACKETS = 1 << 17
PACKETS_A_TURN = 1024
TURNS_A_SAMPLE = 50
SAMPLES = 7

ON_TC = "Sluice on TC"
XDP_FLOOR = "floor with XDP"
NFTABLES = "nftables meter"
IPTABLES = "iptables hashlimit"

LAST_DROP = f"""table ip last {{
    chain incoming {{ type filter hook prerouting priority 0; tcp dport {PORT} drop; }}
}}"""

OVER = f"ip saddr limit rate over {PER_S}/second burst {PER_S} packets"
METER = f"""
add set ip last sources {{ type ipv4_addr; size {ENTRIES}; flags dynamic, timeout; timeout 10s; }}
insert rule ip last incoming tcp dport {PORT} update @sources {{ {OVER} }} drop
"""

HASHLIMIT = f"""-t raw -A PREROUTING -p tcp --dport {PORT} -m hashlimit --hashlimit-name sources
    --hashlimit-mode srcip --hashlimit-above {PER_S}/second --hashlimit-burst {PER_S}
    --hashlimit-htable-size {ENTRIES} --hashlimit-htable-max {ENTRIES}
    --hashlimit-htable-expire 10000 -j DROP"""


def with_sluice(mode: str, bench: Bench, network: Network) -> None:
    limits = {"packets": {"rate": f"{PER_S}/s"}}
    config = {
        "listen": [f"{network.server_ip}:{PORT}"],
        "upstream": ["127.0.0.1:1"],
        "kernel": {"interfaces": [network.interface], "mode": mode, "limits": limits},
    }
    servers.sluice(bench, config, namespace=network.server)


def with_bare_xdp(_: Bench, network: Network) -> None:
    network.server.ip(
        f"link set {network.interface} xdpdrv object {PROGRAMS}/bare_pass.o section xdp"
    )


SET_UPS: dict[str, Callable[[Bench, Network], object]] = {
    FLOOR: lambda bench, network: None,
    XDP_FLOOR: with_bare_xdp,
    SLUICE: partial(with_sluice, "xdp"),
    ON_TC: partial(with_sluice, "tc"),
    NFTABLES: lambda bench, network: network.server.run("nft", "-f", "-", input=METER),
    IPTABLES: lambda bench, network: network.server.run("iptables", *HASHLIMIT.split()),
}
FLOORS = {SLUICE: XDP_FLOOR, ON_TC: FLOOR, NFTABLES: FLOOR, IPTABLES: FLOOR}


def flooded_host(bench: Bench, name: str, sources: int) -> Flood:
    network = bench.keep(Network())
    network.server.run("nft", "-f", "-", input=LAST_DROP)
    SET_UPS[name](bench, network)
    flood = Flood(bench, network, "ack", sources)
    flood.send(min(sources, WARM_UP_PACKETS))
    return flood


def above_floor(turns: Samples, name: str) -> list[float]:
    added = [cost - floor for cost, floor in zip(turns[name], turns[FLOORS[name]])]
    return [median(added[at:][:TURNS_A_SAMPLE]) for at in range(0, len(added), TURNS_A_SAMPLE)]


def four_times_cheaper(samples: Samples) -> Verdict:
    verdict = cheaper(4)({name: samples[name] for name in (SLUICE, NFTABLES, IPTABLES)})
    if median(samples[SLUICE]) <= 0:
        return Verdict(verdict.target, "lost in the noise", False)
    return verdict


def run(bench: Bench) -> Iterator[Figure]:
    bench.require_root()
    for sources in (1, 131_072, 4_194_304):
        with bench.scope() as scope:
            floods = {name: flooded_host(scope, name, sources) for name in SET_UPS}
            turns = bench.alternate(
                floods, lambda flood: flood.send(PACKETS_A_TURN), SAMPLES * TURNS_A_SAMPLE
            )
        yield Figure(
            f"A packet across a veth, {sources:,} source{'s' * (sources > 1)}",
            "ns above a bare drop",
            {name: above_floor(turns, name) for name in FLOORS},
            four_times_cheaper,
            "For XDP a veth copies each packet, which a NIC does not, so Sluice's floor has an "
            "XDP program that only passes. The figure for TC includes the hook's own cost.",
        )
