"""What a soak asserts. Each check yields what is wrong in a leg's journal."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from soak.bounds import Lapse, find_excess
from soak.journal import Action, Attempt, Journal, Span
from soak.scenario import CONNECTIONS, GREEDY, HONEST, VISITS_PER_S
from soak.schedule import REPLACING

# While one of these lasts the daemon cannot be reached. Nothing else excuses a failed request.
OUTAGES = [Action.KILL, Action.FLAP, Action.REPLUG]

HONEST_NAMES = [caller.name for caller in HONEST] + ["visitor"]

# The embedded store's counts that kill -9 may forget, from docs/storage.md.
FORGOTTEN_S = {"account": 1, "key": 1, "address": 16}

# The filter's clock is the kernel's tick, which stands still while the host keeps a CPU waiting.
TICK_LEEWAY_S = 1


@dataclass(frozen=True)
class Gauge:
    """Must not grow by more than `slack` in the first process, nor, if it spans them, in a leg."""

    title: str
    slack: int
    spans_processes: bool = True


# A visitor's counter may stay for a minute after it has ceased to matter.
LINGERING_COUNTERS = 62 * VISITS_PER_S + 64

GAUGES = {
    "daemon_kib": Gauge("The daemon's memory, KiB", 1536, spans_processes=False),
    "kernel_kib": Gauge("The kernel's memory, KiB", 16384),
    "descriptors": Gauge("Descriptors", 12),
    "maps": Gauge("BPF maps", 0),
    "programs": Gauge("BPF programs", 0),
    "listed": Gauge("Bans and allows in the maps", 128),
    "counters": Gauge("Counters in memory", LINGERING_COUNTERS),
    "redis_keys": Gauge("Redis keys", LINGERING_COUNTERS),
    "redis_lasting_keys": Gauge("Redis keys that never expire", 16),
}


def _lapses(journal: Journal, per: str) -> list[Lapse]:
    if journal.store == "redis":
        outages = journal.steps_of(Action.RESTART_REDIS)
        return [Lapse(step.began, step.ended, at=step.done) for step in outages]
    return [Lapse(kill.began - FORGOTTEN_S[per], kill.ended, kill.ended) for kill in journal.kills]


def _raised(journal: Journal) -> list[Span]:
    spans: list[Span] = []
    for step in journal.steps:
        if step.action == Action.RAISE_LIMIT:
            spans.append(Span(step.began, math.inf))
        elif spans and step.action == Action.LOWER_LIMIT:
            spans[-1] = Span(spans[-1].began, step.ended)
        elif spans and step.action == Action.KILL and 0 < step.began - spans[-1].ended < 2:
            # The bucket may have been saved while it still had the raised rate.
            spans[-1] = Span(spans[-1].began, step.ended)
    return spans


def _with(outcome: str, attempts: Sequence[Attempt]) -> list[Attempt]:
    return [each for each in attempts if each.outcome == outcome]


def _expect(journal: Journal, name: str, outcomes: set[str], *excuses: Action) -> Iterator[str]:
    attempts = journal.outside(name, *excuses)
    if wrong := [each for each in attempts if each.outcome not in outcomes]:
        first = f"the first with {wrong[0].outcome} {journal.place(wrong[0])}"
        yield f"{name}: {len(wrong)} of {len(attempts)} attempts went wrong, {first}"
    if unseen := outcomes - {each.outcome for each in journal.attempts[name]}:
        yield f"{name}: no attempt ended with {' or '.join(unseen)}"


def check_limits(journal: Journal) -> Iterator[str]:
    excesses = {}
    for caller, limit, per in GREEDY:
        yield from _expect(journal, caller.name, {"200", "429"}, *OUTAGES)
        admitted = _with("200", journal.attempts[caller.name])
        excesses[caller.name] = find_excess(
            limit, admitted, _lapses(journal, per), _raised(journal)
        )

    # A new process has new buckets in the kernel, and a new interface is bare for a moment.
    yield from _expect(journal, "dialler", {"passed", "dropped"})
    resets = [Lapse(0, step.ended, step.began) for step in journal.steps_of(*REPLACING)]
    resets += [
        Lapse(step.began, step.ended, step.began) for step in journal.steps_of(Action.REPLUG)
    ]
    passed = _with("passed", journal.attempts["dialler"])
    excesses["dialler"] = find_excess(CONNECTIONS, passed, resets, leeway_s=TICK_LEEWAY_S)

    for name, excess in excesses.items():
        if excess:
            span, count = excess
            length_s = span.ended - span.began
            yield f"{name}: {count} admitted in {length_s:.2f} s {journal.place(span)}"


def check_honest(journal: Journal) -> Iterator[str]:
    for name in HONEST_NAMES:
        yield from _expect(journal, name, {"200"}, *OUTAGES)


def check_abusers(journal: Journal) -> Iterator[str]:
    yield from _expect(journal, "outlaw", {"dropped"}, Action.KILL, Action.REPLUG)
    yield from _expect(journal, "hammer", {"dropped"}, Action.KILL, Action.REPLUG)


def check_flat(journal: Journal) -> Iterator[str]:
    """Sets the least of the last third against the most of the first, which ignores peaks."""
    replaced = min((step.began for step in journal.steps_of(*REPLACING)), default=math.inf)
    for name, gauge in GAUGES.items():
        for until in {replaced, math.inf} if gauge.spans_processes else {replaced}:
            values = [value for when, value in journal.series(name) if when < until]
            if third := len(values) // 3:
                early, late = max(values[:third]), min(values[-third:])
                if late > early + gauge.slack:
                    yield f"{gauge.title}: grew from {early:g} to {late:g}"


@dataclass(frozen=True)
class Check:
    title: str
    run: Callable[[Journal], Iterable[str]]


CHECKS = {
    "finished": Check("The soak runs to its end", lambda journal: journal.breakdowns),
    "limits": Check("No limit is exceeded", check_limits),
    "honest": Check("No honest request fails", check_honest),
    "abusers": Check("Every abuser is dropped", check_abusers),
    "changes": Check("No acknowledged change is lost", lambda journal: journal.lost_changes),
    "flat": Check("Memory, descriptors, maps and keys stay flat", check_flat),
    "kernel": Check("The kernel logs no warning", lambda journal: journal.kernel_complaints),
    "leftovers": Check("Nothing is left attached", lambda journal: journal.leftovers),
}

Findings = dict[str, list[str]]


def judge(journals: Sequence[Journal]) -> Findings:
    return {
        name: [f"{journal.name}: {it}" for journal in journals for it in check.run(journal)]
        for name, check in CHECKS.items()
    }
