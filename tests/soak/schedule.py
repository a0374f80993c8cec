"""The order of legs, and of the actions in each."""

import itertools
import random
import time
from collections.abc import Iterator

from soak.journal import Action

MODES = ["xdp-generic", "xdp", "tc"]
STORES = ["embedded", "redis"]

# One process lives through these, so a leak has time to show. RAISE_LIMIT also stands for its
# undoing, whichever is due.
STEADY = [
    Action.RELOAD,
    Action.RAISE_LIMIT,
    Action.CHURN_BANS,
    Action.CHURN_KEYS,
    Action.FLAP,
    Action.REPLUG,
    Action.RESTART_REDIS,
]
REPLACING = [Action.KILL, Action.UPGRADE]
STEADY_SHARE = 0.6


def plan_legs(short: bool, turn: int) -> list[tuple[str, str]]:
    """A short soak has one leg. Guests whose `turn` is one apart differ in both mode and store."""
    if short:
        return [(MODES[turn % len(MODES)], STORES[turn % len(STORES)])]
    return list(itertools.product(MODES, STORES))


def _deal(deck: list[Action], chance: random.Random) -> Iterator[Action]:
    while True:
        yield from chance.sample(deck, len(deck))


def plan_actions(store: str, seed: str, duration_s: float) -> Iterator[Action]:
    """Every action comes once, however long that takes. Time decides only how many more."""
    began = time.monotonic()
    steady = [action for action in STEADY if store == "redis" or action != Action.RESTART_REDIS]
    halves = [(steady, steady, STEADY_SHARE), (REPLACING, 2 * REPLACING + steady, 1)]
    for required, further, share in halves:
        chance = random.Random(f"{seed} {share}")
        yield from chance.sample(required, len(required))
        for action in _deal(further, chance):
            if time.monotonic() - began > share * duration_s:
                break
            yield action
