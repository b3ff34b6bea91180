"""`robustsat prove`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from robustsat import verify
from robustsat.cli import options
from robustsat.cli.outputs import STANDARD_OUTPUT, check_outputs, save_proof, write_json
from robustsat.cli.terminal import Exit, say
from robustsat.inputs.properties import DETAILS, PROPERTIES, StatedProperty
from robustsat.inputs.tables import TableFile, with_records
from robustsat.inputs.threat_file import StatedThreat
from robustsat.proofs.property_claim import PropertyStatement
from robustsat.query import shared_columns
from robustsat.spec.columns import Columns, Rows
from robustsat.spec.dtypes import FLOAT64
from robustsat.verify.screening import Vocabulary

_PROVED = "a property that holds"
_EXITS = {"holds": Exit.SUCCESS, "violated": Exit.NEGATIVE, "unknown": Exit.OUT_OF_TIME}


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
@options.proof(_PROVED)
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
    values = *subjects, tolerance, between, class_name
    wanted = StatedProperty.among(dict(zip([*PROPERTIES, *DETAILS], values, strict=True)))
    reading = reading.without_label()  # no property needs true labels
    stated = with_records(stated, models, reading)
    table = TableFile.for_models(near, models, reading) if near else None
    columns = shared_columns(models.model, models.target)
    names, by_name = table.names if table else columns.shown_names, bool(columns.names)
    dtype = models.row_type(table.row_type() if table else FLOAT64, names)
    asked = wanted.property(models, dtype, names, by_name)
    ruling = verify.prove(
        models.model.for_rows(dtype), asked, stated.domain_for(names, by_name),
        table and _rows(table, columns), effort.timeout, bool(proof_path), engine=effort.engine,
    )  # fmt: skip
    if proof_path:
        save_proof(proof_path, ruling.proof, _PROVED)
    if json_path:
        write_json(json_path, _as_data(ruling, names))
    for line in ruling.lines(names):
        say(line, err=json_path == STANDARD_OUTPUT)
    return _EXITS[ruling.verdict]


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
