"""Commands that run to their end, and servers that run until they are stopped."""

import os
import re
import shlex
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from signal import SIGCONT, SIGTERM
from typing import Self

from harness.polling import PATIENCE_S, Value, wait_until

Word = str | int | Path
Result = subprocess.CompletedProcess[str]

SANITIZER_REPORT = re.compile(r"(?:ERROR|WARNING|FATAL|SUMMARY): \w+Sanitizer|: runtime error: ")


def _environment(extra: Mapping[str, str] | None) -> dict[str, str]:
    # Debian keeps nginx and HAProxy in /usr/sbin. No test may go through a user's proxy.
    ours = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin", "no_proxy": "*", "NO_PROXY": "*"}
    return {"UBSAN_OPTIONS": "print_stacktrace=1", **os.environ, **ours, **(extra or {})}


def run(
    *command: Word,
    input: str = "",
    check: bool = True,
    timeout: float = 60,
    environment: Mapping[str, str] | None = None,
) -> Result:
    """Captures a command's output. A sanitizer's report fails it even without `check`."""
    words = [str(word) for word in command]
    result = subprocess.run(
        words,
        input=input,
        capture_output=True,
        errors="surrogateescape",
        timeout=timeout,
        env=_environment(environment),
    )
    if SANITIZER_REPORT.search(result.stderr) or (check and result.returncode != 0):
        raise AssertionError(
            f"{shlex.join(words)} exited with {result.returncode}:\n{result.stdout}{result.stderr}"
        )
    return result


class Process:
    """A running server. Its output goes to a file, so that it never blocks on a pipe."""

    def __init__(
        self, command: Sequence[Word], log_path: Path, environment: Mapping[str, str] | None = None
    ) -> None:
        self.command = [str(word) for word in command]
        self.log_path = log_path
        with log_path.open("wb") as log:
            self._child = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=_environment(environment),
            )
        self.pid = self._child.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def wait_until(self, condition: Callable[[], Value | None], what: str) -> Value:
        """Polls, but gives up as soon as the process has ended, and shows its log."""
        try:
            wait_until(lambda: condition() or not self.running, what)
            return wait_until(condition, what, PATIENCE_S if self.running else 0)
        except AssertionError:
            state = "is running" if self.running else f"exited with {self._child.returncode}"
            raise AssertionError(
                f"waited in vain for {what}; {shlex.join(self.command)} {state}:\n{self.log}"
            ) from None

    def wait_for_log(self, pattern: str, start: int = 0) -> re.Match[str]:
        """Waits for a regular expression to match, `start` characters or more into the log."""
        expression = re.compile(pattern, re.MULTILINE)
        return self.wait_until(lambda: expression.search(self.log, start), f"/{pattern}/")

    def signal(self, number: int) -> None:
        self._child.send_signal(number)

    def wait(self, timeout: float = PATIENCE_S) -> int:
        return self._child.wait(timeout)

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()

    def stop(self, number: int = SIGTERM) -> int:
        """Returns the exit status, which is -9 if the process had to be killed."""
        self.signal(SIGCONT)
        self.signal(number)
        try:
            return self.wait(2 * PATIENCE_S)
        except subprocess.TimeoutExpired:
            self.kill()
            return self.wait()

    def resident_bytes(self) -> int:
        rollup = Path(f"/proc/{self.pid}/smaps_rollup").read_text()
        return 1024 * int(rollup.partition("\nRss:")[2].split()[0])

    def descriptor_count(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/fd"))
