"""What a row is given: somewhere to keep its servers, and a way to take turns."""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Self, TypeVar

from harness import BUILD, scratch_folder

Value = TypeVar("Value")
Contender = TypeVar("Contender")

PROGRAMS = BUILD / "bench"


class Skip(Exception):
    """A row cannot run on this machine, for the reason given."""


class Bench:
    def __init__(self, quick: bool) -> None:
        self.quick = quick
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def scope(self) -> "Bench":
        """For a `with` block whose servers stop before the row ends."""
        return Bench(self.quick)

    def keep(self, resource: AbstractContextManager[Value]) -> Value:
        """Enters a context until the row or scope ends."""
        return self._stack.enter_context(resource)

    def new_folder(self) -> Path:
        return self.keep(scratch_folder())

    def pick(self, full: Value, quick: Value) -> Value:
        return quick if self.quick else full

    def require_root(self) -> None:
        if os.geteuid() != 0:
            raise Skip("needs root, for namespaces and BPF")

    def alternate(
        self,
        contenders: Mapping[str, Contender],
        measure: Callable[[Contender], Value],
        rounds: int,
        warm_up: bool = True,
    ) -> dict[str, list[Value]]:
        """Measures each contender once a round, in an order that rotates, so that a change in the
        machine's speed touches all alike. A quick run has one round and no warming up."""
        names = list(contenders)
        samples: dict[str, list[Value]] = {name: [] for name in names}

        def take_turn(name: str) -> Value:
            try:
                return measure(contenders[name])
            except AssertionError as failure:
                raise AssertionError(f"{name}: {failure}") from failure

        if warm_up and not self.quick:
            for name in names:
                take_turn(name)
        for _ in range(self.pick(rounds, 1)):
            for name in names:
                samples[name].append(take_turn(name))
            names.append(names.pop(0))
        return samples
