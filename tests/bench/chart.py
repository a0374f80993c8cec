"""An SVG panel of bars for each figure that sets Sluice against a peer and a target."""

from collections.abc import Iterator, Sequence
from html import escape
from statistics import median

from bench.figures import FLOOR, SLUICE, Figure, number

COLUMNS = 2
PANEL_WIDTH = 490
LABEL_WIDTH = 150
BAR_WIDTH = 250
LINE_HEIGHT = 19
MARGIN = 16

COLOURS = {SLUICE: "#0b7a75", FLOOR: "#d0d7de"}
PEER_COLOUR = "#8c959f"


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(text)}</text>'


def _panel(figure: Figure, x: int, y: int) -> Iterator[str]:
    medians = {name: median(values) for name, values in figure.samples.items()}
    longest = max(medians.values()) or 1
    yield _text(x, y + 12, figure.title, 'font-weight="bold"')
    yield _text(x, y + 28, figure.unit, 'fill="#57606a"')
    for line, (name, value) in enumerate(medians.items(), 2):
        top = y + line * LINE_HEIGHT
        width = max(BAR_WIDTH * value / longest, 1)
        colour = COLOURS.get(SLUICE if name.startswith(SLUICE) else name, PEER_COLOUR)
        yield _text(x + LABEL_WIDTH - 8, top + 11, name, 'text-anchor="end"')
        yield (
            f'<rect x="{x + LABEL_WIDTH}" y="{top}" width="{width:.1f}" height="14" '
            f'fill="{colour}"/>'
        )
        yield _text(x + LABEL_WIDTH + width + 6, top + 11, number(value))


def _has_peers(figure: Figure) -> bool:
    peers = [values for name, values in figure.samples.items() if SLUICE not in name]
    return SLUICE in figure.samples and any(map(any, peers))


def draw(figures: Sequence[Figure]) -> str:
    shown = [figure for figure in figures if figure.target and _has_peers(figure)]
    shapes: list[str] = []
    y = MARGIN
    for start in range(0, len(shown), COLUMNS):
        row = shown[start : start + COLUMNS]
        for column, figure in enumerate(row):
            shapes += _panel(figure, MARGIN + column * PANEL_WIDTH, y)
        y += (2 + max(len(figure.samples) for figure in row)) * LINE_HEIGHT + MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{COLUMNS * PANEL_WIDTH + MARGIN}" '
            f'height="{y}" font-family="sans-serif" font-size="12" fill="#1f2328">',
            "<title>Sluice beside its peers</title>",
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )
