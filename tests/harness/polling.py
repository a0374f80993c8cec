"""Waiting for conditions, so that no test depends on how fast the machine is."""

import time
from collections.abc import Callable
from typing import TypeVar

Value = TypeVar("Value")

PATIENCE_S = 20.0


def wait_until(
    condition: Callable[[], Value | None], what: str = "a condition", timeout: float = PATIENCE_S
) -> Value:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(2 * pause, 0.05)
    return value


def stay_in_window(needed_s: float = 5, window_s: int = 60) -> None:
    """Waits for the next UTC-aligned window if less than `needed_s` is left of this one."""
    left = window_s - time.time() % window_s
    if left < needed_s:
        time.sleep(left + 0.05)
