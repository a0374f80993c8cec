"""Asks what the packet filter does to a client, without waiting for a time-out."""

import json
import socket
from typing import Any

from harness.client import Client
from harness.daemon import Config, Daemon
from harness.network import Network
from harness.places import split_address
from harness.polling import wait_until

MODES = ["xdp", "xdp-generic", "tc"]


def filtering(**fields: Any) -> Config:
    """A `kernel` field for a Network's server."""
    return {"interfaces": [Network.interface]} | fields


def kernel_status(daemon: Daemon) -> Any:
    return daemon.ctl_json("status")["kernel"]


def _listener_for(daemon: Daemon, source: str) -> str:
    return daemon.addresses[":" in source]


def is_served(daemon: Daemon, network: Network, source: str) -> bool:
    with Client(_listener_for(daemon, source), source, namespace=network.client) as client:
        return client.get().status == 200


def start_connecting(daemon: Daemon, network: Network, source: str) -> socket.socket:
    with network.client.entered():
        stream = socket.socket(socket.AF_INET6 if ":" in source else socket.AF_INET)
    stream.bind((source, 0))
    stream.setblocking(False)
    stream.connect_ex(split_address(_listener_for(daemon, source)))
    return stream


def is_connected(stream: socket.socket) -> bool:
    try:
        return bool(stream.getpeername())
    except OSError:
        return False


def is_dropped(daemon: Daemon, network: Network, source: str, reason: str = "banned") -> bool:
    """Whether a SYN is counted under that reason, and opens no connection."""
    before = kernel_status(daemon)["drops"][reason]
    with start_connecting(daemon, network, source) as stream:
        wait_until(
            lambda: kernel_status(daemon)["drops"][reason] > before or is_connected(stream),
            "a SYN's fate",
        )
        return not is_connected(stream)


def attached_programs(network: Network, interface: str = Network.interface) -> list[str]:
    """The hook of each BPF program on the server's interface: "xdp" or "tc"."""
    [link] = json.loads(network.server.run("ip", "-json", "link", "show", interface).stdout)
    filters = network.server.run("tc", "filter", "show", "dev", interface, "ingress").stdout
    return ["xdp"] * ("xdp" in link) + ["tc"] * filters.count("direct-action")
