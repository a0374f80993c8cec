"""What the XDP program adds to a packet, against the usual design."""

from collections.abc import Iterator

from bench.cpu import PINNED
from bench.figures import SLUICE, Figure, cheaper
from bench.frame import PROGRAMS, Bench
from harness import run as run_command

USUAL = "ban hash, LRU buckets"
FACTORS = {1: 2, 131_072: 3, 4_194_304: 5}

# What follows the title, the family, the packet, banned prefixes, and one target for all sizes.
CASES = [
    ("", "ipv4", "ack", 0, None),
    (", SYNs, limited by address", "ipv4", "lone-syn", 0, None),
    (", SYNs, limited by address and network", "ipv4", "syn", 0, None),
    (", 100,000 banned prefixes", "ipv4", "ack", 100_000, 2),
    (", IPv6", "ipv6", "ack", 0, 2),
]


def run(bench: Bench) -> Iterator[Figure]:
    bench.require_root()
    for suffix, family, kind, prefixes, factor in CASES:
        for sources in FACTORS:
            arguments = (family, kind, sources, prefixes, bench.pick(7, 1))
            output = run_command(*PINNED, PROGRAMS / "packet_cost", *map(str, arguments)).stdout
            rounds = [[float(word) for word in line.split()] for line in output.splitlines()]
            yield Figure(
                f"A packet, {sources:,} source{'s' * (sources > 1)}{suffix}",
                "ns above a bare drop",
                {
                    SLUICE: [ours - floor for ours, _, floor in rounds],
                    USUAL: [theirs - floor for _, theirs, floor in rounds],
                },
                cheaper(factor or FACTORS[sources]),
            )
