"""Load generators, and the CPU time that a contender spends on their requests."""

import json
import random
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.cpu import CpuMeter
from harness import run

KEY = "key-0"
CPU_UNIT = "µs of CPU a request"


@dataclass(frozen=True)
class Load:
    requests: int
    refused: int  # of those, how many had a status of 400 or more
    errors: int  # of sockets
    seconds: float
    p50_us: float = 0
    p99_us: float = 0

    @property
    def admitted(self) -> int:
        return self.requests - self.refused


def wrk(
    url: str,
    seconds: float = 0.5,
    connections: int = 64,
    headers: Sequence[str] = (),
    keys: int | None = None,
) -> Load:
    """Requests carry KEY, or each of `keys` from key-0 on. Time goes in steps of 0.1 s."""
    command = ["wrk", "--threads", "1", "--connections", str(connections), "--timeout", "10s"]
    command += ["--duration", "1h", "--script", str(Path(__file__).with_name("wrk.lua"))]
    for header in ["Host: localhost", f"X-API-Key: {KEY}", *headers]:
        command += ["--header", header]
    command += [url, *(["--", str(keys), str(random.randrange(keys))] if keys else [])]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        # wrk's own durations are whole seconds. It looks for the signal ten times a second.
        try:
            time.sleep(seconds - 0.05)
        finally:
            process.send_signal(signal.SIGINT)
        output, _ = process.communicate()
    assert process.returncode == 0, f"wrk could not load {url}"
    return Load(**json.loads(output.splitlines()[-1]))


def h2load(url: str, requests: int, connections: int, *options: str) -> Load:
    """Every connection begins with a full handshake."""
    started = time.monotonic()
    sizes = [f"--requests={requests}", f"--clients={connections}"]
    output = run("h2load", *sizes, f"--header=X-API-Key: {KEY}", *options, url).stdout
    statuses = re.search(r"status codes: (\d+) 2xx, (\d+) 3xx, (\d+) 4xx, (\d+) 5xx", output)
    assert statuses, output
    counts = [int(count) for count in statuses.groups()]
    return Load(sum(counts), sum(counts[2:]), requests - sum(counts), time.monotonic() - started)


def cost_us(pids: Iterable[int], generate: Callable[[], Load], refused: bool = False) -> float:
    """CPU time a request. It fails unless the requests were forwarded, or else `refused`."""
    meter = CpuMeter(pids)
    load = generate()
    spent_ns = meter.elapsed_ns()
    as_meant = load.refused >= 0.99 * load.requests if refused else load.refused == 0
    assert load.requests and as_meant and not load.errors, f"not the work that was meant: {load}"
    return spent_ns / load.requests / 1000
