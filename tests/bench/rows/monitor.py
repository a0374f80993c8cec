"""What metrics and `top` add to a request.

That is less than the noise between two runs under load, and recording has no switch. So the two
parts are timed alone: recording a verdict, and the daemon's work for one reading a second of each
of /metrics, the status page and `top`, which a busy core spreads over that second's requests.
"""

from collections.abc import Iterator
from statistics import median

from bench import servers
from bench.contenders import Job, sluice_daemon
from bench.cpu import PINNED, CpuMeter
from bench.figures import SLUICE, Figure, at_most
from bench.frame import PROGRAMS, Bench
from bench.load import cost_us, wrk
from harness import Client, free_address
from harness import run as run_command

USUAL = "passed, a million callers"
VERDICTS = {
    "passed, one caller": ("passed", 1, 1),
    USUAL: ("passed", 1_000_000, 10),
    "passed, 1,000 routes": ("passed", 1_000_000, 1000),
    "refused and logged": ("refused", 10, 10),
    "shadowed and logged": ("shadowed", 10, 10),
}
READINGS = 50


def _record_ns(arguments: tuple[str, int, int]) -> float:
    return float(run_command(*PINNED, PROGRAMS / "record", *arguments).stdout)


def run(bench: Bench) -> Iterator[Figure]:
    recording = bench.alternate(VERDICTS, _record_ns, rounds=5)
    yield Figure("Recording a verdict", "ns", recording, at_most(25, USUAL))

    address = free_address()
    job = Job(servers.upstream(bench), fields={"monitor": address})
    server, daemon = sluice_daemon(bench, job)
    monitor = bench.keep(Client(address))
    control = bench.keep(Client(f"unix:{daemon.control_path}"))
    resources = [(monitor, "/metrics"), (monitor, "/status.json"), (control, "/v1/top")]

    def measure(_: None) -> tuple[float, float]:
        request_us = cost_us([server.pid], lambda: wrk(server.url(), 0.3))
        meter = CpuMeter([server.pid])
        for client, target in resources * READINGS:
            assert client.get(target).status == 200
        return request_us, meter.elapsed_ns() / READINGS / 1000

    rounds = bench.alternate({SLUICE: None}, measure, rounds=5)[SLUICE]
    requests_us, readings_us = zip(*rounds)
    parts = {"a forwarded request": requests_us, "one reading of all three": readings_us}
    yield Figure("Serving and reading", "µs of CPU", parts)

    record_us = median(recording[USUAL]) / 1000
    shares = [100 * (record_us / request + reading / 1e6) for request, reading in rounds]
    yield Figure("Metrics, the status page and top", "% of a request", {SLUICE: shares}, at_most(2))
