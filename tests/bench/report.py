"""Figures as text, JSON and Markdown. Each row's latest run is kept, and all are published."""

import json
import platform
import re
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median, quantiles

from bench import chart
from bench.cpu import ALL_CPUS
from bench.figures import Figure, Target, Verdict, number
from bench.frame import PROGRAMS as FOLDER


def _summary(values: Sequence[float]) -> str:
    if len(set(values)) == 1:
        return number(values[0])
    low, _, high = quantiles(values, method="inclusive")
    return f"{number(median(values))} ({number(low)}–{number(high)})"


def _outcome(verdict: Verdict) -> str:
    return f"{verdict.achieved}, {'met' if verdict.met else 'MISSED'}"


def as_text(figure: Figure) -> str:
    width = max(map(len, figure.samples))
    lines = [f"{figure.title} ({figure.unit})"]
    lines += [f"  {name:{width}}  {_summary(values)}" for name, values in figure.samples.items()]
    if verdict := figure.verdict:
        lines.append(f"  target: {verdict.target}: {_outcome(verdict)}")
    return "\n".join(lines + ([f"  {figure.note}"] if figure.note else []))


def _as_table_row(figure: Figure) -> str:
    measured = "<br>".join(f"{name}: {_summary(values)}" for name, values in figure.samples.items())
    verdict = figure.verdict
    cells = [
        figure.title + (f"<br>*{figure.note}*" if figure.note else ""),
        figure.unit,
        measured,
        *([verdict.target, _outcome(verdict)] if verdict else ["", ""]),
    ]
    return f"| {' | '.join(cells)} |"


def _machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    return f"{len(ALL_CPUS)} CPUs of {processor}, Linux {platform.release()}"


def save(row: str, figures: Sequence[Figure], quick: bool) -> None:
    measured = {"row": row, "quick": quick, "time": time.strftime("%F %T UTC", time.gmtime())}
    records = [
        measured | vars(figure) | {"target": figure.verdict and vars(figure.verdict)}
        for figure in figures
    ]
    (FOLDER / "rows").mkdir(parents=True, exist_ok=True)
    (FOLDER / "rows" / f"{row}.json").write_text(json.dumps(records))


def _fixed(verdict: Verdict) -> Target:
    return lambda _: verdict


def publish() -> str:
    """Writes the three files, and returns a closing line."""
    paths = sorted(FOLDER.glob("rows/*.json"))
    records = [record for path in paths for record in json.loads(path.read_text())]
    figures = [
        Figure(
            record["title"] + (" (quick run)" if record["quick"] else ""),
            record["unit"],
            record["samples"],
            record["target"] and _fixed(Verdict(**record["target"])),
            record["note"],
        )
        for record in records
    ]
    results = {"machine": _machine(), "figures": records}
    (FOLDER / "results.json").write_text(json.dumps(results, indent=1) + "\n")
    table = [
        f"Medians, with the quartiles in brackets, on {_machine()}.\n",
        "| Work | Unit | Measured | Target | Result |",
        "|---|---|---|---|---|",
        *map(_as_table_row, figures),
    ]
    (FOLDER / "results.md").write_text("\n".join(table) + "\n")
    (FOLDER / "chart.svg").write_text(chart.draw(figures))
    met = [figure.verdict.met for figure in figures if figure.verdict]
    return f"{sum(met)} of {len(met)} targets met: see results.md and chart.svg in {FOLDER}"
