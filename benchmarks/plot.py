"""The plot of ratios, as an SVG small enough to keep in the repository."""

import math
from html import escape
from statistics import geometric_mean

from benchmarks.tables import times

WIDTH, LEFT, RIGHT, LINE = 800, 270, 770, 22  # in pixels
TITLE = "The peer's time over ours (bar: geometric mean)"
STYLE = (
    "text{font:12px sans-serif;text-anchor:middle}.name{text-anchor:end}"
    "circle{fill:#1f77b4;opacity:.5}.loss{fill:#d62728}"
)


def plot_ratios(lines: dict[str, list[float]]) -> str:
    """For each name, a dot per ratio and a bar at their geometric mean, on a logarithmic axis."""
    powers = [math.log10(ratio) for ratios in lines.values() for ratio in ratios]
    low, high = math.floor(min([0, *powers])), math.ceil(max([1, *powers]))
    bottom = LINE * (len(lines) + 1)

    def x(ratio: float) -> int:
        return round(LEFT + (RIGHT - LEFT) * (math.log10(ratio) - low) / (high - low))

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 2 * LINE}">',
        f'<style>{STYLE}</style><rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="{(LEFT + RIGHT) // 2}" y="{bottom + 34}">{TITLE}</text>',
    ]
    for tick in (10.0**power for power in range(low, high + 1)):
        parts.append(
            f'<path d="M{x(tick)} 8V{bottom}" stroke="{"#777" if tick == 1 else "#ddd"}"/>'
            f'<text x="{x(tick)}" y="{bottom + 14}">{times(tick)}</text>'
        )
    for number, (name, ratios) in enumerate(lines.items(), start=1):
        dots = (
            f'<circle cx="{x(ratio)}" r="4"' + ' class="loss"' * (ratio < 1) + "/>"
            for ratio in ratios
        )
        parts.append(
            f'<g transform="translate(0 {LINE * number})">'
            f'<path d="M{LEFT} 0H{RIGHT}" stroke="#eee"/>'
            f'<text x="{LEFT - 10}" y="4" class="name">{escape(name)}</text>{"".join(dots)}'
            f'<path d="M{x(geometric_mean(ratios))} -8v16" stroke="#000" stroke-width="2"/></g>'
        )
    return "\n".join([*parts, "</svg>\n"])
