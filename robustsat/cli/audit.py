"""`robustsat audit`."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click
import numpy as np

from robustsat import __version__
from robustsat.cli import options
from robustsat.cli.outputs import STANDARD_OUTPUT, writing
from robustsat.cli.results import ResultFiles, point_field, row_fields
from robustsat.cli.tables import open_table
from robustsat.cli.terminal import Exit, note, progress, say
from robustsat.engines.interface import VULNERABLE
from robustsat.errors import InputError
from robustsat.inputs.threat_file import StatedThreat
from robustsat.jobs.counting import Count
from robustsat.jobs.job import Job, Part, ProofFolder
from robustsat.jobs.journal import open_journal
from robustsat.jobs.question import question_of
from robustsat.query import shared_columns
from robustsat.verify import Auditor
from robustsat.verify.report import AuditCheck, Subject, Tally, render_page
from robustsat.verify.results import VERDICTS

_VERDICT_WORDS = np.array([verdict.value for verdict in VERDICTS], object)


@click.command(short_help="Certify every row of a table.")
@click.argument("model_path", metavar="MODEL", type=options.MODEL)
@click.argument("data", type=options.FILE)
@options.threat
@options.into
@click.option("--attackers", metavar="LABEL", multiple=True,
              help="Only rows of this class move. Repeat for more.")  # fmt: skip
@options.tolerance
@options.json_output
@options.csv_output
@click.option("--html", "html_path", type=options.OUTPUT, metavar="FILE",
              help="Write a page for people to read.")  # fmt: skip
@options.proofs("each robust row N")
@click.option("--fail-under", type=options.NonNegative(1), metavar="FRACTION",
              help="Exit with 1 if a smaller share of the rows is proved robust.")  # fmt: skip
@click.option("--by", metavar="COLUMN",
              help="Report on each group of this column, and gate each.")  # fmt: skip
@click.option("--resume", type=options.NEW_FILE, metavar="FILE",
              help="Keep verdicts in this journal, and skip the rows that it has.")  # fmt: skip
@options.effort
@options.models
@options.reading
def audit(
    data: Path, models: options.Models, stated: StatedThreat, reading: options.Reading,
    effort: options.Solving, tolerance: float | None, json_path: Path | None,
    csv_path: Path | None, html_path: Path | None, proofs: Path | None,
    fail_under: float | None, resume: Path | None, into: tuple[str, ...],
    attackers: tuple[str, ...], by: str | None,
) -> int:  # fmt: skip
    """Certify every row of DATA, and report the model's robust accuracy.

    DATA is CSV or TSV (gzipped too), Parquet, xlsx, LIBSVM or .npy. With neither --label nor
    --target, each row is held to the model's own prediction for it.

    \b
      robustsat audit model.json test.csv --label y --linf 0.1 --html report.html
      robustsat audit model.json test.csv --label y --hamming 2 --fail-under 0.8
    """
    paths = [json_path, csv_path, html_path]
    if resume == STANDARD_OUTPUT:
        raise InputError("got - for --resume; expected a file")
    table, stated = open_table(data, models, stated, reading, *paths, resume)
    model, target = models.for_rows(table.row_type(), table.names)
    threat = stated.threat(table.names, table.by_name, shared_columns(model, target))
    with ExitStack() as stack:
        auditor = stack.enter_context(
            Auditor(
                model, threat, target=target, tolerance=tolerance, proof=bool(proofs),
                **models.aim(into, attackers)._asdict(), **stack.enter_context(effort.arguments()),
            )
        )  # fmt: skip
        job = Job(auditor, table, ProofFolder(proofs) if proofs else None)
        if resume:
            former = job.in_version_1(stated.threat(table.names, table.by_name))
            journal = open_journal(resume, job.identity(), len(table.names), former)
            job.journal = stack.enter_context(journal)
        subject = Subject(
            auditor.model, auditor.threat, table.names, auditor.target, auditor.tolerance,
            table.labelled, models.model_path.name, data.name, aim=auditor.aim,
            target_name=models.target_path.name if models.target_path else None,
            omitted=models.omitted,
        )  # fmt: skip
        results = ResultFiles(stack, json_path, csv_path, _about(subject))
        count = Count(subject, table, by)
        findings, tally = count.findings, count.findings.tally
        finished = _run(job, results, count)
        if not finished:
            tally.pending = table.count() - tally.rows
        results.finish(_totals(tally))
    if html_path:
        with writing(html_path) as file:
            file.write(render_page(findings, finished, fail_under).encode())
    gated = AuditCheck(None, findings, fail_under)
    groups = [f"{gated.named(group)}: {gated.reason(group.figures)}" for group in gated.groups]
    for line in tally.lines(fail_under) + groups * (by is not None):
        say(line, err=STANDARD_OUTPUT in paths)
    if not finished:
        advice = "the same command continues it" if resume else "--resume FILE keeps its verdicts"
        note(f"robustsat: the audit was interrupted; {advice}")
        return Exit.INTERRUPTED
    if fail_under is not None and (proved := tally.robust_accuracy[0]) < fail_under:
        note(f"robustsat: the certified {subject.measure} {proved} is under {fail_under}")
        return Exit.NEGATIVE
    for group in gated.shortfalls()[:1]:
        note(f"robustsat: {gated.named(group)} is under the gate: {gated.reason(group.figures)}")
        return Exit.NEGATIVE
    return Exit.SUCCESS


def _run(job: Job, results: ResultFiles, count: Count) -> bool:
    """False if Ctrl-C cut the audit short."""

    def report(part: Part) -> None:
        audit, rows, _ = part
        points = point_field(audit.points, audit.status == VULNERABLE)
        verdicts = _VERDICT_WORDS[audit.status]
        which = row_fields(rows, part.texts(job.table.id_column))
        results.add(which | {"verdict": verdicts, "counterexample": points})
        count.add(part)

    try:
        with progress("Auditing", job.table.count) as advance:
            job.run(report, advance)
    except KeyboardInterrupt:
        return False
    return True


def _about(subject: Subject) -> dict[str, Any]:
    header = {"format": "robustsat-audit", "version": 2, "robustsat": __version__}
    return header | question_of(subject)


def _totals(tally: Tally) -> dict[str, Any]:
    return {
        "unseen": tally.unseen,
        "rows": tally.rows,
        **tally.counts._asdict(),
        "pending": tally.pending,
        "robust_accuracy": tally.robust_accuracy,
    }
