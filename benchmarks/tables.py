"""Results as Markdown."""

from collections.abc import Callable, Iterable, Sequence
from statistics import geometric_mean

from benchmarks.harness import Result
from benchmarks.store import Record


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


def topic_tables(record: Record) -> str:
    """A table per group, and the command that measured them."""
    parts = [
        (f"**{group}**\n\n" if group else "") + result_table(results)
        for group, results in record.groups().items()
    ]
    return "\n\n".join([*parts, f"`python -m benchmarks {record.topic} {record.options}`"])


def contests(records: Iterable[Record]) -> dict[str, list[Result]]:
    """The results that have a rival, under the name of their topic and group."""
    found = {
        ": ".join(filter(None, [record.topic, group])): [r for r in results if r.rival and r.ratio]
        for record in records
        for group, results in record.groups().items()
    }
    return {name: results for name, results in found.items() if results}


def summary_table(records: Iterable[Record]) -> str:
    lines = []
    for name, results in contests(records).items():
        ratios = ratios_of(results)
        peers = ", ".join(dict.fromkeys(result.peer or "" for result in results))
        figures = map(times, [min(ratios), geometric_mean(ratios), max(ratios)])
        lines.append([name, peers, str(len(ratios)), *figures])
    return markdown_table(["Topic", "Peer", "Workloads", "Worst", "Geometric mean", "Best"], lines)


def losses_table(records: Iterable[Record]) -> str:
    """Every workload where a rival was faster, or left fewer rows unsolved."""
    lines = [
        [name, *(COLUMNS[column](result) for column in LOSS_COLUMNS)]
        for name, results in contests(records).items()
        for result in results
        if (result.ratio or 0) < 1 or (result.unsolved or 0) > (result.peer_unsolved or 0)
    ]
    return markdown_table(["Topic", *LOSS_COLUMNS], lines) if lines else "None in these tables."


LOSS_COLUMNS = ["Workload", "Peer", "Ratio", "Unsolved", "Peer's unsolved"]
