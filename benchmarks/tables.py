"""Results as Markdown."""

from collections.abc import Callable, Iterable, Sequence
from statistics import geometric_mean

from benchmarks.harness import Result
from benchmarks.store import Row

SMALL_SECONDS = 1e-3  # a call this short is all fixed cost
LOSS_COLUMNS = ["Workload", "Ours", "Peer", "Ratio", "Unsolved", "Peer's unsolved"]


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{_three_digits(seconds / size)} {unit}"


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{_three_digits(ratio)}×"


def _three_digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def _count(number: int | None) -> str:
    return "" if number is None else f"{number:,}"


COLUMNS: dict[str, Callable[[Result], str]] = {
    "Workload": lambda result: result.workload,
    "Rows": lambda result: _count(result.rows),
    "Ours": lambda result: duration(result.seconds),
    "Peer": lambda result: result.peer or "",
    "Peer's time": lambda result: duration(result.peer_seconds),
    "Ratio": lambda result: times(result.ratio),
    "Unsolved": lambda result: _count(result.unsolved),
    "Peer's unsolved": lambda result: _count(result.peer_unsolved),
    "Note": lambda result: result.note,
}


def ratios_of(results: Iterable[Result]) -> list[float]:
    return [result.ratio for result in results if result.ratio]


def markdown_table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rows = [header, ["---"] * len(header), *lines]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows
    )


def result_table(results: Sequence[Result]) -> str:
    """The columns that hold anything, and the geometric mean of the ratios."""
    columns = {name: cell for name, cell in COLUMNS.items() if any(map(cell, results))}
    lines = [[cell(result) for cell in columns.values()] for result in results]
    if len(ratios := ratios_of(results)) > 1:
        mean = {"Workload": "**Geometric mean**", "Ratio": f"**{times(geometric_mean(ratios))}**"}
        lines.append([mean.get(name, "") for name in columns])
    return markdown_table(list(columns), lines)


def grouped(rows: Iterable[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def _distinct(rows: Iterable[Row], field: str) -> str:
    """Each name once. A row that no peer solves names them all."""
    names = (name for row in rows for name in getattr(row, field).split(" and "))
    return ", ".join(dict.fromkeys(names))


def topic_tables(rows: Sequence[Row]) -> str:
    """A table per group, and the commands that measured them."""
    parts = [
        (f"**{group}**\n\n" if group else "") + result_table(own)
        for group, own in grouped(rows, lambda row: row.group).items()
    ]
    runs = (f"`python -m benchmarks {r.topic} {r.options}`, on release {r.release}" for r in rows)
    return "\n\n".join([*parts, *dict.fromkeys(runs)])


def contests(rows: Iterable[Row]) -> dict[str, list[Row]]:
    """The rows that have a rival, under the name of their topic and group."""
    raced = (row for row in rows if row.rival and row.ratio)
    return grouped(raced, lambda row: ": ".join(filter(None, [row.topic, row.group])))


def summary_table(rows: Iterable[Row]) -> str:
    lines = []
    for name, own in contests(rows).items():
        ratios, peers = ratios_of(own), _distinct(own, "peer")
        figures = map(times, [min(ratios), geometric_mean(ratios), max(ratios)])
        lines.append([name, peers, str(len(own)), *figures, _distinct(own, "release")])
    header = ["Topic", "Peer", "Workloads", "Worst", "Geometric mean", "Best", "Release"]
    return markdown_table(header, lines)


def loss_tables(rows: Iterable[Row]) -> str:
    """Each workload where a rival was faster or solved more. Very short calls are only counted."""
    listed, counted = [], []
    for name, own in contests(rows).items():
        lost = [row for row in own if row.ratio < 1 or _solves_less(row)]
        small = [row for row in lost if _per_call(row) < SMALL_SECONDS and not _solves_less(row)]
        listed += [
            [name, *(COLUMNS[column](row) for column in LOSS_COLUMNS)]
            for row in lost
            if row not in small
        ]
        if small:
            longest, worst = duration(max(map(_per_call, small))), times(min(ratios_of(small)))
            counted.append([name, f"{len(small)} of {len(own)}", longest, worst])
    tables = [
        (["Topic", *LOSS_COLUMNS], listed),
        (["Calls under a millisecond", "Workloads lost", "Our longest call", "Worst"], counted),
    ]
    return "\n\n".join(markdown_table(*table) for table in tables if table[1]) or "None."


def _solves_less(result: Result) -> bool:
    return (result.unsolved or 0) > (result.peer_unsolved or 0)


def _per_call(result: Result) -> float:
    return result.seconds / result.calls


def list_of_topics(rows: Iterable[Row], headlines: dict[str, str]) -> str:
    lines = [
        [f"[{topic}](../benchmarks/{topic}.py)", headlines[topic], _distinct(own, "release")]
        for topic, own in grouped(rows, lambda row: row.topic).items()
        if topic in headlines
    ]
    return markdown_table(["Topic", "Measures", "Release"], lines)


def list_of_machines(rows: Iterable[Row]) -> str:
    machines = grouped(rows, lambda row: row.machine)
    return "\n".join(
        f"- {machine}: {_distinct(own, 'topic')}." for machine, own in machines.items()
    )
