"""The most that each kind of limit may admit in a span of time, and a search for more than that.

A request is decided somewhere between its sending and its answer, so a span runs from the first
request's sending to the last one's answer. A slow machine widens spans, and cannot fail a check.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from harness import Config
from soak.journal import Span

# Keeps the search linear in the length of a soak.
LOOK_BACK_REQUESTS = 1000


@dataclass(frozen=True)
class Bucket:
    """Rates are a second. `raised_rate` is that of the operator's override."""

    burst: int
    rate: int
    raised_rate: int

    def settings(self) -> Config:
        return {"kind": "bucket", "rate": f"{self.rate}/s", "burst": self.burst}

    def most(self, span_s: float, raised_s: float) -> float:
        return self.burst + self.rate * span_s + (self.raised_rate - self.rate) * raised_s


@dataclass(frozen=True)
class Rolling:
    count: int
    window_s: int

    def settings(self) -> Config:
        return {"kind": "rolling", "rate": f"{self.count}/{self.window_s}s"}

    def most(self, span_s: float, raised_s: float) -> float:
        return self.count * math.ceil(span_s / self.window_s)


@dataclass(frozen=True)
class Fixed:
    count: int
    window_s: int

    def settings(self) -> Config:
        return {"kind": "fixed", "rate": f"{self.count}/{self.window_s}s"}

    def most(self, span_s: float, raised_s: float) -> float:
        return self.count * (math.ceil(span_s / self.window_s) + 1)


Limit = Bucket | Rolling | Fixed


@dataclass(frozen=True)
class Lapse(Span):
    """A documented loss: from the time `at`, what was admitted in this span may be forgotten."""

    at: float


def find_excess(
    limit: Limit,
    admitted: Sequence[Span],
    lapses: Sequence[Lapse] = (),
    raised: Sequence[Span] = (),
    leeway_s: float = 0,
) -> tuple[Span, int] | None:
    """The first span in which too many were admitted, and how many. `admitted` is in order."""

    def raised_until(time: float) -> float:
        return sum(max(min(time, span.ended) - span.began, 0) for span in raised)

    forgotten_at = [
        min((lapse.at for lapse in lapses if lapse.overlaps(each)), default=math.inf)
        for each in admitted
    ]
    raised_before = [raised_until(each.began) for each in admitted]
    for last, closing in enumerate(admitted):
        raised_s = raised_until(closing.ended)
        count = 0
        for first in range(last, max(last - LOOK_BACK_REQUESTS, -1), -1):
            count += closing.ended < forgotten_at[first]
            span_s = closing.ended - admitted[first].began + leeway_s
            if count > limit.most(span_s, raised_s - raised_before[first]):
                return Span(admitted[first].began, closing.ended), count
    return None
