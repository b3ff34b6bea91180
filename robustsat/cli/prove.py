"""`robustsat prove`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from robustsat import verify
from robustsat.cli import options
from robustsat.cli.outputs import STANDARD_OUTPUT, check_outputs, to_json, writing
from robustsat.cli.terminal import Exit, note, say
from robustsat.errors import InputError
from robustsat.inputs.tables import TableFile, with_records
from robustsat.inputs.threat_file import StatedThreat, matcher
from robustsat.proofs.property_claim import PropertyStatement
from robustsat.query import shared_columns
from robustsat.spec.columns import Columns, Rows
from robustsat.spec.dtypes import FLOAT64
from robustsat.spec.properties import Agrees, Decreasing, Increasing, Independent, Predicts
from robustsat.verify.screening import Vocabulary

_EXITS = {"holds": Exit.SUCCESS, "violated": Exit.NEGATIVE, "unknown": Exit.OUT_OF_TIME}
# Each property's option, its class, and the other options that it takes.
_PROPERTIES: dict[str, tuple[Any, tuple[str, ...]]] = {
    "--increasing": (Increasing, ("--tolerance", "--score-of")),
    "--decreasing": (Decreasing, ("--tolerance", "--score-of")),
    "--independent-of": (Independent, ("--tolerance", "--between", "--score-of")),
    "--agrees-with": (Agrees, ("--tolerance", "--score-of")),
    "--predicts": (Predicts, ()),
}
_KEYWORDS = {"--tolerance": "tolerance", "--between": "between", "--score-of": "label"}


@click.command(short_help="Decide whether a property holds for every record.")
@click.argument("model_path", metavar="MODEL", type=options.MODEL)
@click.option("--increasing", metavar="FEATURE", multiple=True,
              help="More of it never lowers the score. Repeat for more.")  # fmt: skip
@click.option("--decreasing", metavar="FEATURE", multiple=True,
              help="More of it never raises the score. Repeat for more.")  # fmt: skip
@click.option("--independent-of", metavar="FEATURE", multiple=True,
              help="It never changes the label. Repeat to vary several at once.")  # fmt: skip
@click.option("--predicts", metavar="LABEL", help="Every record gets this label.")
@options.compared_models
@click.option("--tolerance", type=options.NonNegative(), metavar="T",
              help="Judge the score, and allow it to move by T.")  # fmt: skip
@click.option("--between", type=options.NonNegative(1), nargs=2, metavar="P Q",
              help="Judge only a probability that goes from P all the way to Q.")  # fmt: skip
@options.score_of
@options.threat_file
@click.option("--near", type=options.FILE, metavar="TABLE",
              help="Look for a counterexample among these rows, or near them.")  # fmt: skip
@options.json_output
@click.option("--proof", "proof_path", type=click.Path(dir_okay=False, path_type=Path),
              metavar="FILE", help="Save the proof of a property that holds.")  # fmt: skip
@options.total_effort
@options.reading
def prove(
    models: options.Models, stated: StatedThreat, reading: options.Reading, effort: options.Solving,
    increasing: tuple[str, ...], decreasing: tuple[str, ...], independent_of: tuple[str, ...],
    predicts: str | None, tolerance: float | None, between: tuple[float, float] | None,
    class_name: str | None, near: Path | None, json_path: Path | None, proof_path: Path | None,
) -> int:  # fmt: skip
    """Decide whether one property of MODEL holds for every record of the domain.

    The property is --increasing, --decreasing, --independent-of, --predicts or --agrees-with. Of
    --threat, only the domain counts. The exit status is 0 if the property holds, 1 if it is
    violated, and 3 if time ran out.

    \b
      robustsat prove model.json --increasing income --near applicants.csv
    """
    check_outputs([json_path, proof_path], [*models.paths, near, *stated.paths])
    subjects = increasing, decreasing, independent_of, models.target_path, predicts
    details = _given(dict(zip(_KEYWORDS, (tolerance, between, class_name), strict=True)))
    option, subject = _the_one(_given(dict(zip(_PROPERTIES, subjects, strict=True))), details)
    if reading.label is not None:  # no property needs true labels
        reading = replace(reading, label=None, ignore=(*reading.ignore, reading.label))
    stated = with_records(stated, models, reading)
    table = TableFile.for_models(near, models, reading) if near else None
    columns = shared_columns(models.model, models.target)
    names, by_name = table.names if table else columns.shown_names, bool(columns.names)
    dtype = models.row_type(table.row_type() if table else FLOAT64, names)
    if models.target is not None:
        subject = models.target.for_rows(dtype)
    elif option == "--predicts":
        subject = models.label(subject, option)
    else:
        subject = list(map(matcher(names, by_name, option), subject))
    if class_name is not None:
        details["--score-of"] = models.label(class_name, "--score-of")
    asked = _PROPERTIES[option][0](subject, **{_KEYWORDS[k]: v for k, v in details.items()})
    ruling = verify.prove(
        models.model.for_rows(dtype), asked, stated.domain_for(names, by_name),
        table and _rows(table, columns), effort.timeout, bool(proof_path), engine=effort.engine,
    )  # fmt: skip
    if proof_path and ruling.proof:
        ruling.proof.save(proof_path)
    elif proof_path:
        note(f"robustsat: only a property that holds has a proof, so {proof_path} was not written")
    if json_path:
        with writing(json_path) as file:
            file.write(to_json(_as_data(ruling, names)) + b"\n")
    for line in ruling.lines(names):
        say(line, err=json_path == STANDARD_OUTPUT)
    return _EXITS[ruling.verdict]


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {option: value for option, value in values.items() if value not in (None, ())}


def _the_one(subjects: dict[str, Any], details: dict[str, Any]) -> tuple[str, Any]:
    """The property's option and its value. An option that it would ignore is an error."""
    if len(subjects) != 1:
        got = " and ".join(subjects) or "no property"
        raise InputError(f"got {got}; expected one of {', '.join(_PROPERTIES)}")
    [(option, subject)] = subjects.items()
    for detail in details:
        if detail not in _PROPERTIES[option][1]:
            takers = [name for name, (_, taken) in _PROPERTIES.items() if detail in taken]
            raise InputError(f"got {detail} with {option}; expected it with {' or '.join(takers)}")
    return option, subject


def _rows(table: TableFile, columns: Columns) -> Rows:
    X = table.whole().X
    with table.locating(0):
        Vocabulary().check(columns, rows := columns.encode(X))
    return rows


def _as_data(ruling: verify.Ruling, names: list[str]) -> dict[str, Any]:
    """What was asked is spelled as in a proof's claim."""
    return {
        "format": "robustsat-ruling",
        "version": 1,
        **PropertyStatement(ruling.assertion).to_claim(),
        "features": names,
        "verdict": ruling.verdict,
        "counterexample": ruling.counterexample,
        "outcomes": ruling.outcomes,
    }
