"""Real faults, planted from outside the daemon, that show that each check can fail."""

import itertools
from contextlib import ExitStack

from harness import Redis, connect
from harness.places import join_address
from soak.node import STATE_DIR, Node
from soak.scenario import HONEST, WITNESSES, listener_for


class Plant:
    """It has been found when `check` has a finding that contains `sign`."""

    check = sign = ""
    mode, store = "xdp", "embedded"
    kills_at_end = False

    def after_step(self, node: Node, redis: Redis | None) -> None:
        pass

    def while_dead(self, node: Node, redis: Redis | None) -> None:
        pass


class WipeCounters(Plant):
    check, sign = "limits", "quota:"

    def while_dead(self, node: Node, redis: Redis | None) -> None:
        node.machine.run(f"rm {STATE_DIR}/counters.db*")


class BanHonest(Plant):
    check, sign = "honest", "redialling:"

    def after_step(self, node: Node, redis: Redis | None) -> None:
        source = HONEST[-1].source
        node.machine.run(f"sluicectl ban add {source}; sleep 1.5; sluicectl ban remove {source}")


class DetachFilter(Plant):
    check, sign = "abusers", "outlaw:"

    def after_step(self, node: Node, redis: Redis | None) -> None:
        node.machine.run("for id in $(seq 8); do bpftool link detach id $id || true; done; sleep 1")


class RollBackState(Plant):
    check, sign = "changes", "after kill"

    def after_step(self, node: Node, redis: Redis | None) -> None:
        node.machine.run(
            f"[ -e /run/old ] || {{ mkdir /run/old; cp {STATE_DIR}/state* /run/old; }}"
        )

    def while_dead(self, node: Node, redis: Redis | None) -> None:
        node.machine.run(f"cp /run/old/* {STATE_DIR}")


class HoardMemory(Plant):
    check, sign = "flat", "daemon's memory"
    _numbers = itertools.count()

    def after_step(self, node: Node, redis: Redis | None) -> None:
        line = '{"account":"hoard-%d-&-%s","plan":"roomy"}' % (next(self._numbers), 90 * "x")
        node.machine.run(f"seq 4000 | sed 's/.*/{line}/' | sluicectl account import -")


class HoardDescriptors(Plant):
    check, sign = "flat", "Descriptors"
    _connections = ExitStack()

    def after_step(self, node: Node, redis: Redis | None) -> None:
        for source in 2 * WITNESSES:
            connection = connect(join_address(*listener_for(source)), source)
            self._connections.enter_context(connection).send("GET / HTTP/1.1\r\nHost: a\r\n\r\n")


class HoardMaps(Plant):
    check, sign = "flat", "BPF maps"

    def after_step(self, node: Node, redis: Redis | None) -> None:
        shape = "type array key 4 value 4 entries 1 name hoard"
        node.machine.run(f"bpftool map create /sys/fs/bpf/hoard$$ {shape}")


class KeepRedisKeys(Plant):
    check, sign = "flat", "never expire"
    mode, store = "tc", "redis"

    def after_step(self, node: Node, redis: Redis | None) -> None:
        assert redis
        script = "for _, key in ipairs(redis.call('KEYS', '*')) do redis.call('PERSIST', key) end"
        redis.call("EVAL", script, 0)


class KillForMemory(Plant):
    """Has the guest's kernel kill a bystander, as it would when out of memory."""

    check, sign = "kernel", "Out of memory"

    def while_dead(self, node: Node, redis: Redis | None) -> None:
        bystander = "sleep 9 >/dev/null 2>&1 & echo 1000 >/proc/$!/oom_score_adj"
        node.machine.run(f"{bystander}; echo f >/proc/sysrq-trigger; wait")


class LeaveFilter(Plant):
    """A TC filter outlives a daemon that is killed."""

    check, sign = "leftovers", "programs remain"
    mode, store = "tc", "redis"
    kills_at_end = True


PLANTS: dict[str, Plant] = {
    "wipe-counters": WipeCounters(),
    "ban-honest": BanHonest(),
    "detach-filter": DetachFilter(),
    "roll-back-state": RollBackState(),
    "hoard-memory": HoardMemory(),
    "hoard-descriptors": HoardDescriptors(),
    "hoard-maps": HoardMaps(),
    "keep-redis-keys": KeepRedisKeys(),
    "kill-for-memory": KillForMemory(),
    "leave-filter": LeaveFilter(),
}
