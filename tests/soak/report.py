"""A page for one kernel: the verdicts, and then each leg's figures and plots."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from html import escape

from soak.checks import CHECKS, GAUGES, HONEST_NAMES, Findings
from soak.journal import Attempt, Journal
from soak.plot import BAND_COLOURS, Points, plot
from soak.scenario import GREEDY

STYLE = """body { font: 14px sans-serif; margin: 24px; color: #1f2328 }
td { padding: 3px 16px 3px 0; vertical-align: top; white-space: pre-wrap }
span { padding: 2px 8px } .passed { color: #0b7a75 } .FAILED { color: #cf222e }"""


def _each_second(journal: Journal, attempts: Iterable[Attempt]) -> Points:
    counts = Counter(int(each.ended - journal.began) for each in attempts)
    last = int(journal.samples[-1][0] - journal.began) if journal.samples else 0
    return [(journal.began + second + 0.5, counts[second]) for second in range(last)]


def _outcomes(journal: Journal, title: str, names: Sequence[str], *outcomes: str) -> str:
    attempts = [each for name in names for each in journal.attempts[name]]
    groups = {outcome: [it for it in attempts if it.outcome == outcome] for outcome in outcomes}
    groups["other"] = [each for each in attempts if each.outcome not in outcomes]
    return plot(journal, title, {name: _each_second(journal, it) for name, it in groups.items()})


def _plots(journal: Journal) -> Iterator[str]:
    yield _outcomes(journal, "Honest requests a second", HONEST_NAMES, "200")
    honest = sorted(journal.attempts["redialling"], key=lambda each: each.began)
    waits = [(each.began, 1000 * (each.ended - each.began)) for each in honest]
    yield plot(journal, "An honest request on a new connection, ms", {"": waits})
    admitted = {
        caller.name: [
            (each.ended, count)
            for count, each in enumerate(
                (each for each in journal.attempts[caller.name] if each.outcome == "200"), 1
            )
        ]
        for caller, _, _ in GREEDY
    }
    yield plot(journal, "Greedy requests admitted so far", admitted)
    yield _outcomes(
        journal, "Banned callers' tries a second", ["outlaw", "hammer"], "dropped", "passed"
    )
    yield _outcomes(journal, "One address's SYNs a second", ["dialler"], "dropped", "passed")
    yield plot(journal, "Packets dropped by this process", {"": journal.series("kernel_drops")})
    for name, gauge in GAUGES.items():
        yield plot(journal, gauge.title, {"": journal.series(name)})


def summarise(journal: Journal) -> str:
    honest = sum(len(journal.attempts[name]) for name in HONEST_NAMES)
    greedy = sum(len(journal.attempts[caller.name]) for caller, _, _ in GREEDY)
    return (
        f"{len(journal.steps)} steps, {honest:,} honest and {greedy:,} greedy requests, "
        f"{len(journal.attempts['hammer'])} hammers, {journal.forged_packets:,} forged packets"
    )


def _leg(journal: Journal) -> Iterator[str]:
    yield f"<h2>{journal.name}</h2>"
    yield f'<p>{summarise(journal)}. <a href="{journal.name}.log">Log</a></p>'
    yield from _plots(journal)
    yield "<details><summary>Steps</summary><table>"
    for step in journal.steps:
        at_s, took_s = step.began - journal.began, step.ended - step.began
        yield f"<tr><td>{at_s:.1f} s<td>{step.action}<td>took {took_s:.1f} s"
    yield "</table></details>"


def render(title: str, findings: Findings, journals: Sequence[Journal]) -> str:
    lines = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>',
        f"<style>{STYLE}</style><h1>{escape(title)}</h1><table>",
    ]
    for name, found in findings.items():
        verdict, details = "FAILED" if found else "passed", escape("\n".join(found))
        lines.append(f'<tr><td class="{verdict}">{verdict}<td>{CHECKS[name].title}<td>{details}')
    lines.append("</table><p>Bands in the plots:")
    lines += [f'<span style="background:{it}">{name}</span>' for name, it in BAND_COLOURS.items()]
    return "\n".join([*lines, *(line for journal in journals for line in _leg(journal)), ""])
