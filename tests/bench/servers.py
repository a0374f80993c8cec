"""Starts the programs that rows compare. Each stays up until its bench or scope ends."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.cpu import PINNED
from bench.frame import PROGRAMS, Bench
from harness import Config, Daemon, Namespace, Process, free_address, is_listening
from harness.places import split_address
from harness.process import Word

PEERS = Path(__file__).with_name("peers")


@dataclass(frozen=True)
class Server:
    address: str
    process: Process

    @property
    def pid(self) -> int:
        return self.process.pid

    def url(self, path: str = "/v1/links", scheme: str = "http") -> str:
        return f"{scheme}://{self.address}{path}"


def serve(
    bench: Bench, address: str, command: Sequence[Word], namespace: Namespace | None = None
) -> Server:
    words = namespace.command(*command) if namespace else command
    process = bench.keep(Process(words, bench.new_folder() / "log"))
    process.wait_until(lambda: is_listening(address, namespace), f"a listener on {address}")
    return Server(address, process)


def upstream(bench: Bench, body_bytes: int = 11, namespace: Namespace | None = None) -> Server:
    address = free_address()
    command: list[Word] = [PROGRAMS / "canned", split_address(address)[1], "200 OK", body_bytes]
    return serve(bench, address, command, namespace)


def refusing_floor(bench: Bench) -> Server:
    address = free_address()
    reply: list[Word] = ["429 Too Many Requests", 140]
    return serve(bench, address, [*PINNED, PROGRAMS / "canned", split_address(address)[1], *reply])


def relaying_floor(bench: Bench, behind: Server) -> Server:
    address = free_address()
    ports = [split_address(end)[1] for end in (address, behind.address)]
    return serve(bench, address, [*PINNED, PROGRAMS / "relay", *ports])


def fill_in(template: str, folder: Path, values: Mapping[str, object]) -> Path:
    """Copies a file of peers/ into `folder`, with values for each @name@, and for @folder@."""
    known = dict(values, folder=folder)
    text = re.sub(r"@(\w+)@", lambda match: str(known[match[1]]), (PEERS / template).read_text())
    (folder / template).write_text(text)
    return folder / template


def nginx(
    bench: Bench,
    config: Path,
    address: str,
    wrapper: Sequence[Word] = PINNED,
    namespace: Namespace | None = None,
) -> Server:
    options: list[Word] = ["-p", config.parent, "-c", config, "-e", "stderr", "-g", "daemon off;"]
    return serve(bench, address, [*wrapper, "nginx", *options], namespace)


def sluice(
    bench: Bench,
    config: Config,
    wrapper: Sequence[Word] = PINNED,
    namespace: Namespace | None = None,
) -> tuple[Server, Daemon]:
    """One worker unless `config` says otherwise."""
    daemon = bench.keep(Daemon({"workers": 1} | config, wrapper=wrapper, namespace=namespace))
    return Server(daemon.address, daemon.start().process), daemon
