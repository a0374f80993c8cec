"""What a row yields, and the targets that it is held to. Peers are all but Sluice and the floor."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

SLUICE = "Sluice"
FLOOR = "floor"

Samples = Mapping[str, Sequence[float]]


@dataclass(frozen=True)
class Verdict:
    target: str
    achieved: str
    met: bool


Target = Callable[[Samples], Verdict]


@dataclass(frozen=True)
class Figure:
    title: str
    unit: str
    samples: Samples  # by contender, one for each round
    target: Target | None = None
    note: str = ""

    @property
    def verdict(self) -> Verdict | None:
        return self.target(self.samples) if self.target else None


def number(value: float) -> str:
    """Three significant digits or more, without an exponent."""
    if abs(value) >= 100 or value == int(value):
        return f"{value:,.0f}"
    return f"{value:.{max(2 - math.floor(math.log10(abs(value))), 0)}f}"


def _best_peer(samples: Samples) -> str:
    return min(samples.keys() - {SLUICE, FLOOR}, key=lambda name: median(samples[name]))


def _ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom > 0 else math.inf


def cheaper(factor: float = 1, than: str | None = None, subject: str = SLUICE) -> Target:
    """Than one contender, by default the best peer."""

    def judge(samples: Samples) -> Verdict:
        peer = than or _best_peer(samples)
        ratio = _ratio(median(samples[peer]), median(samples[subject]))
        times = f"{factor:g}× " if factor != 1 else ""
        return Verdict(f"{times}cheaper than {peer}", f"{ratio:.2f}×", ratio >= factor)

    return judge


def half_above_floor(samples: Samples) -> Verdict:
    """Differences are taken within each round, which cancels the machine's drift."""

    def above_floor(name: str) -> float:
        return median(cost - floor for cost, floor in zip(samples[name], samples[FLOOR]))

    peer = _best_peer(samples)
    ours, theirs = above_floor(SLUICE), above_floor(peer)
    achieved = f"+{number(ours)} against +{number(theirs)}".replace("+-", "-")
    return Verdict(f"half of {peer}'s cost above the floor", achieved, ours <= theirs / 2)


def within(factor: float, of: str, subject: str = SLUICE) -> Target:
    def judge(samples: Samples) -> Verdict:
        ratio = _ratio(median(samples[subject]), median(samples[of]))
        return Verdict(f"at most {factor:g}× {of}", f"{ratio:.2f}×", ratio <= factor)

    return judge


def at_most(bound: float, subject: str = SLUICE) -> Target:
    def judge(samples: Samples) -> Verdict:
        value = median(samples[subject])
        return Verdict(f"at most {bound:,g}", number(value), value <= bound)

    return judge


def at_least(bound: float, subject: str = SLUICE) -> Target:
    def judge(samples: Samples) -> Verdict:
        value = median(samples[subject])
        return Verdict(f"at least {bound:,g}", number(value), value >= bound)

    return judge
