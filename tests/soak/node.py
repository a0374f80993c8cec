"""The daemon in a guest, through all of its restarts and upgrades."""

import json
from typing import Any

from soak.machine import Machine
from soak.scenario import configuration

STATE_DIR = "/var/lib/sluice"


class Node:
    def __init__(self, machine: Machine, mode: str, upstream: str, redis_url: str | None) -> None:
        self.machine = machine
        self.pid = 0
        self._settings = mode, upstream, redis_url
        self._edition = 0
        self._generation = 0
        machine.run(f"rm -rf {STATE_DIR} /run/sluiced-*; mkdir -p /var/lib")
        self.write_new_edition()

    def write_new_edition(self) -> None:
        self._edition += 1
        config = configuration(*self._settings, self._edition)
        self.machine.write("/etc/sluice.json", json.dumps(config))

    def start(self, arguments: str = "") -> None:
        self._generation += 1
        self.pid = int(self.machine.run(f"launch {self._name(self._generation)} {arguments}"))

    def signal(self, name: str) -> int:
        """Returns the exit status."""
        self.machine.run(f"kill -{name} {self.pid}")
        return self._wait(self._generation)

    def upgrade(self) -> None:
        self.start("--takeover")
        status = self._wait(self._generation - 1)
        assert status == 0, f"the daemon that was replaced exited with {status}"

    def ctl(self, arguments: str) -> Any:
        return json.loads(self.ctl_text(f"--json {arguments}"))

    def ctl_text(self, *commands: str) -> str:
        """What sluicectl prints for each of these. Its errors are shown only if one fails."""
        script = "\n".join(f"sluicectl {command}" for command in commands)
        on_exit = "trap '[ $? = 0 ] || cat /run/ctl.errors' EXIT"
        return self.machine.run(f"exec 2>/run/ctl.errors; {on_exit}\n{script}")

    def read_logs(self) -> str:
        return self.machine.run("tail -v -n 1000 /run/sluiced-*.log")

    def _wait(self, generation: int) -> int:
        path = f"/run/{self._name(generation)}.status"
        return int(self.machine.run(f"until [ -e {path} ]; do sleep 0.05; done; cat {path}"))

    @staticmethod
    def _name(generation: int) -> str:
        return f"sluiced-{generation:04}"
