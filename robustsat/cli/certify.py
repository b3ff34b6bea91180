"""`robustsat certify`."""

from __future__ import annotations

import csv
import io
import math
import re
from pathlib import Path
from typing import Any

import click

from robustsat.cli import options
from robustsat.cli.outputs import STANDARD_OUTPUT, check_outputs, save_proof, write_json, writing
from robustsat.cli.terminal import Exit, say
from robustsat.errors import InputError, abbreviate
from robustsat.inputs.names import Names
from robustsat.inputs.tables import with_records
from robustsat.inputs.threat_file import StatedThreat
from robustsat.inputs.values import (
    are_booleans,
    category_reader,
    number_reader,
    read_argument,
    read_label,
)
from robustsat.models import Ensemble
from robustsat.models.probability import thresholds_of
from robustsat.query import shared_columns
from robustsat.spec.columns import BadCell, Columns
from robustsat.spec.dtypes import FLOAT64, frame_type
from robustsat.verify import Certificate, Verdict, point
from robustsat.verify.report.tally import Subject, remarks
from robustsat.verify.results import describe

SMALL_MODEL = 20_000  # nodes
SAT_SECONDS = 0.25
_PROVED = "a robust verdict"
_EXITS = {
    Verdict.ROBUST: Exit.SUCCESS,
    Verdict.VULNERABLE: Exit.NEGATIVE,
    Verdict.UNKNOWN: Exit.OUT_OF_TIME,
}


@click.command(short_help="Decide whether the model can be fooled near one point.")
@click.argument("model_path", metavar="MODEL", type=options.MODEL)
@click.option("--point", "text", required=True, metavar="VALUES",
              help="In order (5.1,3.5), by name (b=3.5,a=5.1) or as bits (0110).")  # fmt: skip
@click.option("--label", metavar="VALUE", help="The true label.  [default: the prediction]")
@options.threat
@options.into
@options.tolerance
@options.json_output
@options.proof(_PROVED)
@click.option("--cnf", "cnf_path", type=options.OUTPUT, metavar="FILE",
              help="Write the question as DIMACS: satisfiable if vulnerable.")  # fmt: skip
@options.point_effort
@options.models
def certify(
    text: str, label: str | None, models: options.Models, stated: StatedThreat,
    effort: options.Solving, tolerance: float | None, json_path: Path | None,
    proof_path: Path | None, cnf_path: Path | None, into: tuple[str, ...],
) -> int:  # fmt: skip
    """Decide whether MODEL is wrong anywhere in the ball around one point.

    The exit status is 0 for robust, 1 for vulnerable, and 3 if time ran out.

    \b
      robustsat certify model.json --point 5.1,3.5,1.4,0.2 --linf 0.1
    """
    check_outputs([json_path, proof_path, cnf_path], [*models.paths, *stated.paths])
    stated = with_records(stated, models, options.Reading())
    models.refuse_label_with_target(label)
    columns = shared_columns(models.model, models.target)
    names, cells = columns.shown_names, _split_point(text, columns)
    kinds = frame_type("bool" if are_booleans([cell]) else FLOAT64 for cell in cells)
    model, target = models.for_rows(kinds, names)
    question: dict[str, Any] = {
        "model": model,
        "x": _read_point(cells, columns),
        "threat": stated.threat(names, bool(columns.names), columns),
        "y": None if label is None else read_label(label, models.model.classes, "--label"),
        "target": target,
        "tolerance": tolerance,
        "into": models.aim(into).into,
    }
    try:
        certificate = _certify(
            question | {"proof": bool(proof_path)}, effort.engine, effort.timeout
        )
    except BadCell as cell:
        raise InputError(f"--point, feature {cell.column}: {cell.problem}") from cell
    if proof_path:
        save_proof(proof_path, certificate.proof, _PROVED)
    if cnf_path:
        point.to_cnf(**question).to_fp(dimacs := io.StringIO())
        with writing(cnf_path) as file:
            file.write(dimacs.getvalue().encode())
    subject = Subject(model, certificate.threat, names, target, aim=certificate.aim)
    if json_path:
        write_json(json_path, _as_data(certificate, subject))
    for line in _lines(certificate) + remarks(subject, certificate.unseen):
        say(line, err=STANDARD_OUTPUT in (json_path, cnf_path))
    return _EXITS[certificate.verdict]


def _certify(question: dict[str, Any], engine: str, timeout: float | None) -> Certificate:
    """On a small model SAT usually answers in less time than it takes to load Numba."""
    model, timeout = question["model"], math.inf if timeout is None else timeout
    if engine == "auto" and isinstance(model, Ensemble) and len(model.values) <= SMALL_MODEL:
        brief = min(SAT_SECONDS, timeout / 2)
        certificate = point.certify(**question, engine="sat", timeout=brief)
        if certificate.verdict != Verdict.UNKNOWN:
            return certificate
        timeout -= brief
    return point.certify(**question, engine=engine, timeout=timeout)


def _lines(certificate: Certificate) -> list[str]:
    if certificate.counterexample is None:
        return [certificate.verdict.value]
    moves = [describe({name: move}) for name, move in certificate.changes.items()]
    return [certificate.verdict.value, *(f"  {move}" for move in moves or [describe({})])]


def _as_data(certificate: Certificate, subject: Subject) -> dict[str, Any]:
    return {
        "format": "robustsat-certificate",
        "version": 2,
        "model": subject.model.digest,
        "target": subject.target and subject.target.digest,
        **thresholds_of(subject.model, subject.target),
        "threat": certificate.threat.to_json(),
        "features": subject.names,
        "dtype": certificate.columns.dtype,
        "fixed": subject.fixed,
        "unseen": certificate.unseen,
        "x": certificate.x,
        "label": certificate.label,
        "into": certificate.aim.into,
        "verdict": certificate.verdict.value,
        "counterexample": certificate.counterexample,
    }


def _split_point(text: str, columns: Columns) -> list[str]:
    names = columns.shown_names
    if columns.bits and re.fullmatch("[01]+", text):
        text = ",".join(text)
    cells = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    known = Names(names)
    if cells and known.find(cells[0].partition("=")[0]) and "=" in cells[0]:
        cells = _in_order(cells, names, known)
    if len(cells) != len(names):
        raise InputError(f"got {len(cells)} values in --point; the model expects {len(names)}")
    return cells


def _read_point(cells: list[str], columns: Columns) -> list[Any]:
    readers = dict.fromkeys(range(len(cells)), number_reader("."))
    readers |= {p: category_reader(values, ".") for p, values in columns.categories.items()}
    return [
        read_argument(readers[p], cell, f"--point, feature {columns.name(p)}")
        for p, cell in enumerate(cells)
    ]


def _in_order(cells: list[str], names: list[str], known: Names) -> list[str]:
    values = {}
    for name, equals, value in (cell.partition("=") for cell in cells):
        found = known.find(name)
        if not equals or len(found) != 1 or found[0] in values:
            raise InputError(f"got {name!r} in --point; expected each of {abbreviate(names)} once")
        values[found[0]] = value
    if missing := [name for position, name in enumerate(names) if position not in values]:
        raise InputError(f"got no value in --point for {abbreviate(missing)}")
    return [values[position] for position in range(len(names))]
