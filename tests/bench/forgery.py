"""Floods from forged sources, which stay on the veth between two test hosts."""

from bench.frame import PROGRAMS
from harness import Network
from harness.process import Word

PORT = 8080


def flood_command(network: Network, kind: str, sources: int, first: int, count: int) -> list[Word]:
    """Sends `count` packets, "syn" or "ack", and prints the nanoseconds that each took."""
    mac = network.server.run("cat", f"/sys/class/net/{network.interface}/address").stdout.strip()
    target: list[Word] = [network.interface, mac, network.server_ip, PORT]
    return network.client.command(PROGRAMS / "forged_flood", *target, kind, sources, first, count)
