"""Rewrite the marked parts of the benchmarks page, and its plot, from the data file alone."""

import re
from pathlib import Path

from benchmarks import tables
from benchmarks.plot import plot_ratios
from benchmarks.store import read_rows
from robustsat.files import atomic_writer

MARKED = re.compile(r"(<!-- results: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def publish(data: Path, headlines: dict[str, str]) -> None:
    """Fill each `<!-- results: NAME -->` part of the page beside the data.

    A topic's name stands for all its rows.
    """
    rows, page, picture = read_rows(data), data.with_suffix(".md"), data.with_suffix(".svg")
    by_topic = tables.grouped(rows, lambda row: row.topic)
    parts = {topic: tables.topic_tables(own) for topic, own in by_topic.items()} | {
        "summary": f"![Each workload's ratio]({picture.name})\n\n{tables.summary_table(rows)}",
        "losses": tables.loss_tables(rows),
        "topics": tables.list_of_topics(rows, headlines),
        "machine": tables.list_of_machines(rows),
    }
    text = MARKED.sub(
        lambda part: f"{part[1]}\n{parts.get(part[2], 'Not measured.')}\n\n{part[3]}",
        page.read_text(encoding="utf-8"),
    )
    ratios = {name: tables.ratios_of(own) for name, own in tables.contests(rows).items()}
    for path, contents in {page: text, picture: plot_ratios(ratios)}.items():
        with atomic_writer(path) as file:
            file.write(contents.encode())
