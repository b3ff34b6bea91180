"""Rewrite the marked parts of the benchmarks page, and its plot, from saved results."""

import re
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

from benchmarks.store import Record
from benchmarks.tables import contests, losses_table, ratios_of, summary_table, times, topic_tables
from robustsat.files import atomic_writer

MARKED = re.compile(r"(<!-- results: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
ON_OTHER_PAGES = {"accuracy"}


def publish(records: Sequence[Record], page: Path) -> None:
    """Fill each `<!-- results: NAME -->` part. A topic that has none is added at the end."""
    parts = {record.topic: topic_tables(record) for record in records}
    text = page.read_text(encoding="utf-8")
    marked = {match[2] for match in MARKED.finditer(text)}
    for topic in sorted(parts.keys() - marked - ON_OTHER_PAGES):
        text += f"\n## {topic.capitalize()}\n\n<!-- results: {topic} -->\n<!-- end -->\n"

    picture = page.with_suffix(".svg")
    plot_ratios(records, picture)
    parts["summary"] = f"![Each workload's ratio]({picture.name})\n\n{summary_table(records)}"
    parts["losses"] = losses_table(records)
    parts["machine"] = "\n\n".join(dict.fromkeys(f"{record.machine}." for record in records))
    text = MARKED.sub(lambda m: f"{m[1]}\n{parts.get(m[2], 'Not measured.')}\n\n{m[3]}", text)
    with atomic_writer(page) as file:
        file.write(text.encode())


def plot_ratios(records: Sequence[Record], path: Path) -> None:
    """A line per table: a dot per workload, and a bar at the geometric mean."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    lines = {name: ratios_of(results) for name, results in contests(records).items()}
    figure = Figure(figsize=(8, 1 + 0.32 * len(lines)), layout="constrained")
    axes = figure.subplots()
    for height, ratios in enumerate(lines.values()):
        colours = ["tab:blue" if ratio >= 1 else "tab:red" for ratio in ratios]
        axes.scatter(ratios, [height] * len(ratios), c=colours, alpha=0.5, linewidths=0)
        axes.scatter(geometric_mean(ratios), height, c="black", marker="|", s=200)
    axes.axvline(1, color="grey")
    axes.set(xscale="log", xlabel="The peer's time over ours (bar: geometric mean)")
    axes.set_yticks(range(len(lines)), list(lines))
    axes.xaxis.set_major_formatter(lambda ratio, _: times(ratio))
    axes.invert_yaxis()
    axes.grid(alpha=0.25)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "0"}), atomic_writer(path) as file:
        figure.savefig(file, format="svg", metadata={"Date": None})
