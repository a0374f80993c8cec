"""Pinning, and CPU time from the scheduler's own accounts.

A contender and its Redis get one CPU. The load and the upstream share another, which is where
everything runs unless it is pinned.
"""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

ALL_CPUS = sorted(os.sched_getaffinity(0))
LOAD_CPU = ALL_CPUS[0]
CONTENDER_CPU = ALL_CPUS[-1]

# Goes before a command, or serves as the `wrapper` of a Daemon or Redis.
PINNED = ["taskset", "--cpu-list", str(CONTENDER_CPU)]
UNPINNED = ["taskset", "--cpu-list", ",".join(map(str, ALL_CPUS))]


def family(pid: int) -> list[int]:
    """A process and its living descendants."""
    children: dict[int, list[int]] = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            parent = int(path.read_text().rpartition(")")[2].split()[1])
            children.setdefault(parent, []).append(int(path.parent.name))
    found = [pid]
    for member in found:
        found += children.get(member, [])
    return found


def _process_clock(pid: int) -> int:
    """What clock_getcpuclockid(3) gives, which Python does not wrap."""
    return (~pid << 3) | 2


class CpuMeter:
    """User and kernel time of all the threads of some processes and their present descendants."""

    def __init__(self, pids: Iterable[int]) -> None:
        self._clocks = [_process_clock(member) for pid in pids for member in family(pid)]
        self._start_ns = self._total_ns()

    def _total_ns(self) -> int:
        return sum(map(time.clock_gettime_ns, self._clocks))

    def elapsed_ns(self) -> int:
        return self._total_ns() - self._start_ns
