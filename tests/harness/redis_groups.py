"""Several Redis servers that work together: a Cluster, and a primary under Sentinels."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, Self

from harness.places import free_port
from harness.polling import wait_until
from harness.process import Word
from harness.redis import Redis

SLOTS = 16384


def cluster_node(*settings: str, wrapper: Sequence[Word] = ()) -> Redis:
    bus = f"cluster-port {free_port()}"
    return Redis(
        "cluster-enabled yes", bus, "cluster-node-timeout 3000", *settings, wrapper=wrapper
    )


class RedisCluster:
    """Primaries that share the slots evenly."""

    def __init__(self, size: int = 3, wrapper: Sequence[Word] = ()) -> None:
        with ExitStack() as stack:
            self.nodes = [stack.enter_context(cluster_node(wrapper=wrapper)) for _ in range(size)]
            self.config: dict[str, Any] = {"url": self.nodes[0].url, "cluster": True}
            for index, node in enumerate(self.nodes):
                first, end = SLOTS * index // size, SLOTS * (index + 1) // size
                node.call("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
                node.call("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
            for index, node in enumerate(self.nodes):
                bus = node.call("CONFIG", "GET", "cluster-port")[1]
                for other in self.nodes[:index]:
                    other.call("CLUSTER", "MEET", node.host, node.port, bus)
            wait_until(self._is_up, "the Cluster")
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _is_up(self) -> bool:
        return all("cluster_state:ok" in node.call("CLUSTER", "INFO") for node in self.nodes)

    def slot_of(self, key: str) -> int:
        return int(self.nodes[0].call("CLUSTER", "KEYSLOT", key))

    def owner_of(self, key: str) -> Redis:
        slot = self.slot_of(key)
        ranges = self.nodes[0].call("CLUSTER", "SLOTS")
        port = next(each[2][1] for each in ranges if each[0] <= slot <= each[1])
        return next(node for node in self.nodes if node.port == port)

    def begin_move(self, slot: int, source: Redis, target: Redis) -> None:
        """Moves the slot's keys. Until end_move(), the source answers ASK for them."""
        target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source.call("CLUSTER", "MYID"))
        source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target.call("CLUSTER", "MYID"))
        while keys := source.call("CLUSTER", "GETKEYSINSLOT", slot, 1):
            source.call("MIGRATE", target.host, target.port, keys[0], 0, 5000)

    def end_move(self, slot: int, target: Redis) -> None:
        for node in sorted(self.nodes, key=lambda node: node is not target):
            node.call("CLUSTER", "SETSLOT", slot, "NODE", target.call("CLUSTER", "MYID"))


class SentinelGroup:
    """A primary, a replica that is in step, and one Sentinel that is quick to fail over."""

    def __init__(self) -> None:
        with ExitStack() as stack:
            self.primary = stack.enter_context(Redis("repl-diskless-sync-delay 0"))
            place = f"{self.primary.host} {self.primary.port}"
            self.replica = stack.enter_context(Redis(f"replicaof {place}"))
            wait_until(lambda: "state=online" in self.primary.call("INFO", "replication"), "a sync")
            watch = [
                f"sentinel monitor main {place} 1",
                "sentinel down-after-milliseconds main 700",
            ]
            watch += ["sentinel failover-timeout main 2000"]
            self.sentinel = stack.enter_context(Redis(*watch, sentinel=True))
            self.config: dict[str, Any] = {"sentinels": [self.sentinel.address], "master": "main"}
            wait_until(self._replica_is_known, "the Sentinel")
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _replica_is_known(self) -> bool:
        return any("ok" in fields for fields in self.sentinel.call("SENTINEL", "REPLICAS", "main"))
