"""`robustsat radius` and `robustsat range`, which give each row of a table two numbers."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from robustsat import verify
from robustsat.cli import options
from robustsat.cli.results import Fields, ResultFiles, point_field, row_fields
from robustsat.cli.tables import open_table
from robustsat.cli.terminal import Exit, harmless, note, progress
from robustsat.errors import InputError
from robustsat.inputs.tables import TableFile
from robustsat.inputs.threat_file import StatedThreat
from robustsat.inputs.values import read_label
from robustsat.jobs.interrupts import uninterrupted
from robustsat.models.probability import probability_of, thresholds_of
from robustsat.query import shared_columns
from robustsat.spec.columns import Columns, Rows
from robustsat.spec.threats import NORMS
from robustsat.verify.screening import Vocabulary

FIRST_SLICE = 64
SLICE_SECONDS = 5.0  # about the most work that Ctrl-C loses


@click.command(short_help="Find each row's distance to the nearest wrong point.")
@click.argument("model_path", metavar="MODEL", type=options.MODEL)
@click.argument("data", type=options.FILE)
@click.option("--norm", type=click.Choice(list(NORMS)),
              help="[default: that of --threat, or else linf]")  # fmt: skip
@options.threat_file
@options.into
@options.tolerance
@options.json_output
@options.csv_output
@options.effort
@options.models
@options.reading
def radius(
    data: Path, models: options.Models, stated: StatedThreat, reading: options.Reading,
    effort: options.Solving, norm: str | None, tolerance: float | None,
    json_path: Path | None, csv_path: Path | None, into: tuple[str, ...],
) -> int:  # fmt: skip
    """Find the least radius at which each row of DATA is vulnerable.

    It is inf if there is none, and a pair of bounds if time ran out. --threat gives the domain,
    weights and a box. If it has only radii by column or a percentage, the result is their multiple.

    \b
      robustsat radius model.json test.csv --label y --norm l2 --csv radii.csv
    """
    table, stated = open_table(data, models, stated, reading, json_path, csv_path)
    model, target = models.for_rows(table.row_type(), table.names)
    columns, aim = shared_columns(model, target), models.aim(into)
    unit = _unit(stated, norm).threat(table.names, table.by_name, columns)

    def measure(rows: Rows, y: np.ndarray | None) -> Fields:
        found = verify.radius(
            model, rows, unit, y, target, into=aim.into, tolerance=tolerance, **arguments
        )
        assert found.counterexample is not None
        present = np.isfinite(found.upper)
        points = point_field(found.counterexample[present], present)
        return {"lower": found.lower, "upper": found.upper, "counterexample": points}

    summary = {"format": "robustsat-radii", "version": 2, "model": model.digest}
    summary |= {"norm": unit.norm, "threat": unit.to_json(), "into": aim.into}
    summary |= thresholds_of(model, target)
    with effort.arguments() as arguments:
        return report_rows(table, columns, measure, summary, json_path, csv_path)


def _unit(stated: StatedThreat, norm: str | None) -> StatedThreat:
    """A budget or a single number becomes 1, so that the multiples are distances."""
    stated = stated.with_flags({norm: 1} if norm else {})
    if budgets := [name for name in stated.balls if name != "linf"]:
        return replace(stated, balls=stated.balls | {budgets[0]: 1})
    if stated.radii or isinstance(stated.balls.get("linf"), str | list):
        return stated
    return replace(stated, balls={"linf": 1})


@click.command("range", short_help="Bound an output or a probability near each row.")
@click.argument("model_path", metavar="MODEL", type=options.MODEL)
@click.argument("data", type=options.FILE)
@click.option("--probability-of", "class_name", metavar="CLASS",
              help="Of a classifier.  [default: the second of two classes]")  # fmt: skip
@options.threat
@options.json_output
@options.csv_output
@options.effort
@options.model_alone
@options.reading
def output_range(
    data: Path, models: options.Models, stated: StatedThreat, reading: options.Reading,
    effort: options.Solving, class_name: str | None, json_path: Path | None, csv_path: Path | None,
) -> int:  # fmt: skip
    """Find the least and greatest output in the ball around each row of DATA.

    A classifier's output is the probability of a class. An end is infinite if time ran out on it.

    \b
      robustsat range model.json houses.csv --linf 0.1
    """
    table, stated = open_table(data, models, stated, reading, json_path, csv_path)
    model, _ = models.for_rows(table.row_type(), table.names)
    threat = stated.threat(table.names, table.by_name, model.columns)
    summary = {"format": "robustsat-ranges", "version": 2, "model": model.digest}
    summary |= {"threat": threat.to_json(), **thresholds_of(model)}
    if model.classes is not None:
        classes = model.classes
        label = None if class_name is None else read_label(class_name, classes, "--probability-of")
        model = probability_of(model, label)
        summary["probability_of"] = classes[1] if label is None else label
    elif class_name is not None:
        raise InputError("got --probability-of for a regressor; expected a classifier")

    def measure(rows: Rows, y: np.ndarray | None) -> Fields:
        found = verify.output_range(model, rows, threat, **arguments)
        return {
            "low": found.low,
            "high": found.high,
            "low_point": found.low_point.tolist(),
            "high_point": found.high_point.tolist(),
        }

    with effort.arguments() as arguments:
        return report_rows(table, model.columns, measure, summary, json_path, csv_path)


def _spans(fields: Fields) -> Iterator[str]:
    numbers = (field.tolist() for field in fields.values() if isinstance(field, np.ndarray))
    for first, second in zip(*numbers, strict=True):
        yield f"{first}" + (f" to {second}" if first != second else "")


def _print(which: Fields, results: Iterable[str]) -> None:
    for row, *own_id, result in zip(*which.values(), results, strict=True):
        click.echo(harmless(f"row {row}{''.join(f' ({text})' for text in own_id)}: {result}"))


def report_rows(
    table: TableFile, columns: Columns, measure: Callable[[Rows, Any], Fields],
    summary: dict[str, Any], json_path: Path | None, csv_path: Path | None,
    in_words: Callable[[Fields], Iterable[str]] = _spans,
) -> int:  # fmt: skip
    """Write the results to the files that were named, or else print them."""
    printing, done, status = not (json_path or csv_path), 0, Exit.SUCCESS
    about = summary | {"features": table.names, "dtype": columns.dtype}
    with ExitStack() as stack:
        results = ResultFiles(stack, json_path, csv_path, about)
        try:
            with progress("Measuring", None if printing else table.count) as advance:
                for rows, y, ids in _slices(table, columns):
                    with table.locating(done):
                        fields = measure(rows, y)
                    which = row_fields(done + np.arange(len(rows.values)), ids)
                    if printing:
                        _print(which, in_words(fields))
                    with uninterrupted():
                        results.add(which | fields)
                        done += len(rows.values)
                    advance(len(rows.values))
        except KeyboardInterrupt:
            note(f"robustsat: interrupted after {done:,} rows")
            status = Exit.INTERRUPTED
        rows_in_all = done if status is Exit.SUCCESS else table.count()
        results.finish({"rows": rows_in_all, "pending": rows_in_all - done})
    return status


def _slices(table: TableFile, columns: Columns) -> Iterator[tuple[Rows, Any, Any]]:
    """Runs of rows, with any labels and ids, that grow until each is some seconds of work."""
    size, vocabulary = FIRST_SLICE, Vocabulary()
    for start, X, y, noted in table.chunks():
        ids = None if table.id_column is None else noted[table.id_column]
        with table.locating(start):
            vocabulary.check(columns, rows := columns.encode(X))
        first = 0
        while first < len(X):
            part, began = slice(first, first + size), time.monotonic()
            yield rows.at(part), None if y is None else y[part], None if ids is None else ids[part]
            first += size
            if time.monotonic() - began < SLICE_SECONDS / 2 and size < len(X):
                size *= 2
