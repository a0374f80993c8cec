"""Lines over time as SVG, in front of bands that mark the faults."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape

from soak.journal import Action, Journal

Points = Sequence[tuple[float, float]]

WIDTH, HEIGHT = 460, 150
LEFT, RIGHT, TOP, BOTTOM = 50, 448, 40, 130

LINE_COLOURS = ["#0b7a75", "#cf222e", "#8250df", "#9a6700"]
BAND_COLOURS = {
    Action.KILL: "#ffcecb",
    Action.UPGRADE: "#b6e3ff",
    Action.FLAP: "#fae17d",
    Action.REPLUG: "#ffd8b5",
    Action.RESTART_REDIS: "#ecd8ff",
}


def _shapes(journal: Journal, title: str, lines: Mapping[str, Points]) -> Iterator[str]:
    ended = max(when for points in lines.values() for when, _ in points)
    length_s = max(ended, journal.samples[-1][0]) - journal.began
    highest = max(value for points in lines.values() for _, value in points) or 1

    def x(when: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (when - journal.began) / length_s, 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / highest, 1)

    for step in journal.steps_of(*BAND_COLOURS):
        yield (
            f'<rect x="{x(step.began)}" width="{x(step.ended) - x(step.began):.1f}" y="{TOP}" '
            f'height="{BOTTOM - TOP}" fill="{BAND_COLOURS[step.action]}"/>'
        )
    yield f'<path d="M{LEFT} {TOP}V{BOTTOM}H{RIGHT}" fill="none" stroke="#8c959f"/>'
    yield f'<text x="{LEFT}" y="16" font-weight="bold">{escape(title)}</text>'
    yield f'<g text-anchor="end"><text x="{LEFT - 4}" y="{TOP + 8}">{highest:,.0f}</text>'
    yield f'<text x="{LEFT - 4}" y="{BOTTOM}">0</text>'
    yield f'<text x="{RIGHT}" y="{BOTTOM + 14}">{length_s:.0f} s</text></g>'
    for number, ((name, points), colour) in enumerate(zip(lines.items(), LINE_COLOURS)):
        path = " ".join(f"{x(when)},{y(value)}" for when, value in points)
        yield f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="1.5"/>'
        yield f'<text x="{LEFT + 100 * number}" y="32" fill="{colour}">{escape(name)}</text>'


def plot(journal: Journal, title: str, lines: Mapping[str, Points]) -> str:
    """Nothing, if there is nothing to draw."""
    if not journal.samples or not any(lines.values()):
        return ""
    shapes = "".join(_shapes(journal, title, lines))
    return f'<svg width="{WIDTH}" height="{HEIGHT}" font-size="12" role="img">{shapes}</svg>'
