"""Folders, ports and addresses. An address is "host:port", "[host]:port" or "unix:PATH"."""

import os
import random
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("SLUICE_BUILD", "build/asan")

# Below the ports that the kernel gives to clients, even with the 10,000 that a Redis Cluster node
# adds for its bus.
PORTS = range(12000, 22000)

_claims: list[socket.socket] = []


def free_port() -> int:
    """A port that no other user of this harness gets while this process lives."""
    while True:
        port = random.SystemRandom().choice(PORTS)
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0sluice-test-port-{port}")
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        return port


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


def free_address(host: str = "127.0.0.1") -> str:
    return join_address(host, free_port())


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder that any user may enter, whose path is short enough to hold Unix sockets."""
    with tempfile.TemporaryDirectory(prefix="sluice-", dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)
