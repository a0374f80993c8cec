"""Test hosts: network namespaces joined by veth pairs, with no route out. They need root."""

import ctypes
import itertools
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Self

from harness.process import Result, Word, run

CLONE_NEWNET = 0x40000000

_libc = ctypes.CDLL(None, use_errno=True)
_numbers = itertools.count()


def _switch_to(descriptor: int) -> None:
    if _libc.setns(descriptor, CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "setns")


class Namespace:
    def __init__(self, role: str = "host") -> None:
        self.name = f"sluice-{os.getpid()}-{next(_numbers)}-{role}"
        run("ip", "netns", "add", self.name)
        self.ip("link set lo up")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        run("ip", "netns", "delete", self.name)

    def command(self, *command: Word) -> list[Word]:
        """The words that run `command` on this host. It keeps the process id."""
        return ["ip", "netns", "exec", self.name, *command]

    def run(self, *command: Word, input: str = "", check: bool = True) -> Result:
        return run(*self.command(*command), input=input, check=check)

    def ip(self, *lines: str) -> str:
        """Runs ip(8) commands, such as "link set eth0 down"."""
        return run("ip", "-netns", self.name, "-batch", "-", input="\n".join(lines) + "\n").stdout

    def add_addresses(self, interface: str, *prefixes: str) -> None:
        flags = {prefix: "nodad" if ":" in prefix else "" for prefix in prefixes}
        self.ip(*(f"address add {prefix} dev {interface} {flag}" for prefix, flag in flags.items()))

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Moves this thread here. Sockets and processes that it makes meanwhile stay here."""
        with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{self.name}") as here:
            _switch_to(here.fileno())
            try:
                yield
            finally:
                _switch_to(home.fileno())


def inside(namespace: Namespace | None) -> AbstractContextManager[None]:
    return namespace.entered() if namespace else nullcontext()


@dataclass
class Link:
    """A veth pair that has the same name at both ends."""

    server: Namespace
    client: Namespace
    interface: str = "eth0"

    def create(self, mtu: int = 1500) -> Self:
        name = self.interface
        self.server.ip(
            f"link add {name} mtu {mtu} type veth peer name {name} mtu {mtu} "
            f"netns {self.client.name}",
            f"link set {name} up",
        )
        self.client.ip(f"link set {name} up")
        return self


class Network:
    """A server and a client host, joined by `interface`. The client has several addresses."""

    interface = "eth0"
    server_ip = "198.51.100.1"
    server_ip6 = "2001:db8::1"
    client_ips = [f"198.51.100.{host}" for host in range(2, 22)]
    client_ip6s = [f"2001:db8:0:{subnet}::2" for subnet in range(1, 5)]  # each in its own /64

    def __init__(self, mtu: int = 1500) -> None:
        with ExitStack() as stack:
            self.server = stack.enter_context(Namespace("server"))
            self.client = stack.enter_context(Namespace("client"))
            self.plug_in(mtu)
            self._stack = stack.pop_all()

    def plug_in(self, mtu: int = 1500) -> None:
        """Makes the link and its addresses. Call it again after deleting the interface."""
        Link(self.server, self.client, self.interface).create(mtu)
        self.server.add_addresses(self.interface, f"{self.server_ip}/24", f"{self.server_ip6}/32")
        self.client.add_addresses(
            self.interface,
            *(f"{address}/24" for address in self.client_ips),
            *(f"{address}/32" for address in self.client_ip6s),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
