"""What happened in one leg of a soak. Times are the host's monotonic clock, in seconds."""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import StrEnum


class Action(StrEnum):
    RELOAD = "reload"
    RAISE_LIMIT = "raise a limit"
    LOWER_LIMIT = "lower a limit"
    CHURN_BANS = "churn bans"
    CHURN_KEYS = "churn keys"
    FLAP = "flap the link"
    REPLUG = "replug the card"
    RESTART_REDIS = "restart Redis"
    KILL = "kill -9"
    UPGRADE = "upgrade"


@dataclass(frozen=True)
class Span:
    began: float
    ended: float

    def overlaps(self, other: "Span") -> bool:
        return self.began <= other.ended and other.began <= self.ended


@dataclass(frozen=True)
class Attempt(Span):
    """A request or a packet. `outcome` is a status, "passed", "dropped" or an error's name."""

    outcome: str


@dataclass(frozen=True)
class Step(Span):
    """It ends when every caller has been answered again, a little after the action is `done`."""

    action: Action
    done: float


@dataclass
class Journal:
    mode: str
    store: str
    began: float
    attempts: defaultdict[str, list[Attempt]] = field(default_factory=lambda: defaultdict(list))
    steps: list[Step] = field(default_factory=list)
    kills: list[Span] = field(default_factory=list)  # the daemon died within each
    samples: list[tuple[float, dict[str, float]]] = field(default_factory=list)
    forged_packets: int = 0
    audits: int = 0

    # What was seen to be wrong on the spot.
    lost_changes: list[str] = field(default_factory=list)
    kernel_complaints: list[str] = field(default_factory=list)
    leftovers: list[str] = field(default_factory=list)
    breakdowns: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.mode}-{self.store}"

    def steps_of(self, *actions: Action) -> list[Step]:
        return [step for step in self.steps if step.action in actions]

    def outside(self, name: str, *actions: Action) -> list[Attempt]:
        """The attempts under that name that no step with one of these actions touched."""
        steps = self.steps_of(*actions)
        return [each for each in self.attempts[name] if not any(map(each.overlaps, steps))]

    def series(self, name: str) -> list[tuple[float, float]]:
        return [(when, values[name]) for when, values in self.samples if name in values]

    def place(self, span: Span) -> str:
        during = [step.action for step in self.steps if step.overlaps(span)]
        return f"at {span.began - self.began:.1f} s ({', '.join(during) or 'between steps'})"
