"""`robustsat explain`."""

from __future__ import annotations

from itertools import count
from operator import itemgetter
from pathlib import Path

import click
import numpy as np

from robustsat import verify
from robustsat.cli import options
from robustsat.cli.measure import report_rows
from robustsat.cli.results import Fields, attribute_fields
from robustsat.cli.tables import open_table
from robustsat.inputs.threat_file import StatedThreat
from robustsat.jobs.job import ProofFolder
from robustsat.spec.columns import Rows
from robustsat.spec.space import whole_domain
from robustsat.verify.explanations import SUMMARY


@click.command(short_help="Find features whose values guarantee each row's label.")
@click.argument("model_path", metavar="MODEL", type=options.MODEL)
@click.argument("data", type=options.FILE)
@click.option("--smallest", is_flag=True, help="The fewest features; set --timeout too.")
@options.threat_file
@options.json_output
@options.csv_output
@options.proofs("each row N's explanation")
@options.point_effort
@options.model_alone
@options.reading
def explain(
    data: Path, models: options.Models, stated: StatedThreat, reading: options.Reading,
    effort: options.Solving, smallest: bool, json_path: Path | None, csv_path: Path | None,
    proofs: Path | None,
) -> int:  # fmt: skip
    """For each row of DATA, find features whose values guarantee the label that MODEL predicts.

    None of them can be spared, unless time ran out. Of --threat, only the domain counts.

    \b
      robustsat explain model.json refused.csv --smallest --timeout 10 --csv reasons.csv
    """
    table, stated = open_table(data, models, stated, reading, json_path, csv_path)
    model, _ = models.for_rows(table.row_type(), table.names)
    domain = stated.domain_for(table.names, table.by_name)
    summary = {"format": "robustsat-explanations", "version": 1, "model": model.digest}
    summary["threat"] = whole_domain(domain, model.columns).to_json()
    folder, numbers = ProofFolder(proofs) if proofs else None, count()

    def measure(rows: Rows, y: np.ndarray | None) -> Fields:
        found = verify.explain(
            model, rows, domain, smallest, effort.timeout, engine=effort.engine, proof=bool(folder)
        )
        if folder:
            for why in found:
                _keep_proof(why, folder.path(next(numbers)))
        return _fields(found)

    reasons = itemgetter("reason")
    return report_rows(table, model.columns, measure, summary, json_path, csv_path, reasons)


def _keep_proof(why: verify.Explanation, path: Path) -> None:
    if why.proof:
        why.proof.save(path)
    else:  # an earlier run's proof must not pass for ours
        path.unlink(missing_ok=True)


def _fields(found: verify.Explanations) -> Fields:
    fields = attribute_fields(found, SUMMARY)
    fields["reason"] = np.array([str(why) for why in found], dtype=object)
    fields["held"] = [why.held.tolist() for why in found]
    return fields
