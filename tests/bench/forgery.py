"""Floods from forged sources, which stay on the veth between two test hosts."""

from subprocess import PIPE, Popen

from bench.cpu import PINNED
from bench.frame import PROGRAMS, Bench
from harness import Network

PORT = 8080


class Flood:
    """Packets of one kind, "syn" or "ack", from sources that take turns."""

    def __init__(self, bench: Bench, network: Network, kind: str, sources: int) -> None:
        link = network.interface
        mac = network.server.run("cat", f"/sys/class/net/{link}/address").stdout.strip()
        command = network.client.command(
            PROGRAMS / "forged_flood", link, mac, network.server_ip, PORT, kind, sources
        )
        words = [*PINNED, *map(str, command)]
        self._sender = bench.keep(Popen(words, stdin=PIPE, stdout=PIPE, text=True))

    def send(self, count: int) -> float:
        """Returns the nanoseconds that each packet took."""
        assert self._sender.stdin and self._sender.stdout
        print(count, file=self._sender.stdin, flush=True)
        answer = self._sender.stdout.readline()
        assert answer, f"forged_flood exited with {self._sender.wait()}"
        return float(answer)
