"""Reads a daemon's counters from its monitor."""

from harness.client import Client
from harness.daemon import Daemon


def read_metric(daemon: Daemon, name: str, **labels: str) -> float:
    """The sum of the samples that have this name and these labels. There must be one."""
    with Client(daemon.config["monitor"], namespace=daemon.namespace) as client:
        lines = client.get("/metrics").text.splitlines()
    values = [
        float(line.rpartition(" ")[2])
        for line in lines
        if line.startswith((f"{name} ", f"{name}{{"))
        and all(f'{key}="{value}"' in line for key, value in labels.items())
    ]
    assert values, f"no sample of {name} has the labels {labels}"
    return sum(values)


def bound_hits(daemon: Daemon, bound: str) -> float:
    """How often clients have met the `http` field of this name."""
    return read_metric(daemon, "sluice_bounds_hit_total", bound=bound)
