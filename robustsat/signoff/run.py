"""Run a spec's checks, and write the folder."""

from __future__ import annotations

import hashlib
import json
import platform
import shutil
import sqlite3
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from robustsat import __version__
from robustsat.engines.interface import ROBUST
from robustsat.errors import InputError, InvalidProof
from robustsat.files import PathLike, atomic_writer, to_json, write_document
from robustsat.jobs.interrupts import uninterrupted
from robustsat.jobs.job import Job, Part
from robustsat.jobs.journal import open_journal
from robustsat.signoff.check import confirmed_violation, read_results
from robustsat.signoff.folder import (
    EVIDENCE,
    FORMAT_VERSION,
    JUNIT,
    REPORT,
    RESULTS,
    SignOff,
    evidence_in,
    evidence_name,
)
from robustsat.signoff.keys import naming
from robustsat.signoff.meter import Meter, library_meter
from robustsat.signoff.plan import Plan
from robustsat.signoff.row_file import lines_of, writing_rows
from robustsat.signoff.tasks import AuditTask, PropertyTask, Task
from robustsat.signoff.workshop import ProofStore, opened_database
from robustsat.verify import Auditor, Ruling, prove
from robustsat.verify.confirm import records_to_json
from robustsat.verify.pools import checked_jobs
from robustsat.verify.report import Check

WORK = ".unfinished"
NEAR_ROWS = 10_000
# By the module's name. Those that read the model's file are listed if they were needed.
_LIBRARIES = {
    "numpy": "numpy", "numba": "numba", "pysat": "python-sat", "sklearn": "scikit-learn",
    "xgboost": "xgboost", "lightgbm": "lightgbm", "catboost": "catboost", "onnx": "onnx",
}  # fmt: skip


def sign_off(
    spec: PathLike, output: PathLike, *, n_jobs: int | None = None, client: Any = None,
    allow_pickle: bool = False,
) -> SignOff:  # fmt: skip
    """Run the checks of a spec file, and write the report and the evidence to a folder.

    A run that was cut short goes on where it stopped. `n_jobs` and `client` are as for `audit`.
    """
    plan = Plan(spec, allow_pickle, trusts_spec=True)
    return run_plan(plan, Path(output), library_meter, n_jobs=n_jobs, client=client)


def run_plan(plan: Plan, output: Path, meter: Meter, **workers: Any) -> SignOff:
    """An earlier sign-off in the folder stays whole until the new one is."""
    checked_jobs(workers["n_jobs"])
    _refuse_foreign(output, plan.path.name)
    work, draft = output / WORK, output / WORK / "draft"
    with opened_database(work) as database:
        shutil.rmtree(draft, ignore_errors=True)
        (draft / EVIDENCE).mkdir(parents=True)
        runner = _Runner(plan, work, draft, database, meter, workers)
        checks = list(map(runner.run, plan.tasks))
        plan.refuse_changed_files()
        date = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
        signed = SignOff.of(plan, checks, draft, date, _versions())
        results = json.dumps(json.loads(to_json(signed.to_json())), indent=1, ensure_ascii=False)
        summaries = {REPORT: signed.to_html(), JUNIT: signed.to_junit(), RESULTS: results.encode()}
        for name, contents in summaries.items():
            with atomic_writer(draft / name) as file:
                file.write(contents)
        with uninterrupted():
            _publish(draft, output)
    # With more time, another run would have only the open rows to do.
    is_open = any(check.result == "undecided" for check in checks)
    shutil.rmtree(draft if is_open else work)
    return signed


class _Runner(NamedTuple):
    plan: Plan
    work: Path
    draft: Path
    database: sqlite3.Connection
    meter: Meter
    workers: dict[str, Any]

    def run(self, task: Task) -> Check:
        with naming(task.stated.place):
            return self._audit(task) if isinstance(task, AuditTask) else self._prove(task)

    def _key(self, task: Task) -> str:
        """Names a task's work, so that editing one check, or any gate, loses no other work."""
        files = [file.sha256 for file in self.plan.files if file.role != "spec"]
        table = task.table and [task.table.reading, task.table.path.name]
        parts = [__version__, task.question(), files, table]
        return hashlib.sha256(to_json(parts)).hexdigest()[:32]

    def _audit(self, task: AuditTask) -> Check:
        subject, key = task.subject, self._key(task)
        store, path = ProofStore(self.database, self.work, key), self.work / f"{key}.journal"
        with (
            Auditor(
                subject.model, subject.threat, target=subject.target, tolerance=subject.tolerance,
                proof=True, **subject.aim._asdict(), **_effort(task), **self.workers,
            ) as auditor,
            open_journal(path, {"check": key}, len(subject.names)) as journal,
            writing_rows(self.draft / evidence_name(task), task.question()) as file,
            self.meter(task.stated.place.capitalize(), task.table.count) as advance,
        ):  # fmt: skip

            def take(part: Part) -> None:
                proofs = store.proofs(part.rows[part.audit.status == ROBUST])
                file.writelines(lines_of(part, proofs))
                task.count.add(part)

            Job(auditor, task.table, store, journal).run(take, advance)
        return task.outcome()

    def _prove(self, task: PropertyTask) -> Check:
        key = self._key(task)
        kept = {"holds": self.work / f"{key}.json.gz", "violated": self.work / f"{key}.json"}
        if not any(path.exists() for path in kept.values()):
            ruling = _decide(task)
            if ruling.proof:
                ruling.proof.save(kept["holds"])
            elif ruling.counterexample is not None:
                body = {"records": records_to_json(ruling)}
                write_document(kept["violated"], "counterexample", FORMAT_VERSION, body)
        verdict = next((verdict for verdict, path in kept.items() if path.exists()), "unknown")
        if verdict in kept:
            with atomic_writer(self.draft / evidence_name(task, verdict)) as file:
                file.write(kept[verdict].read_bytes())
        if verdict == "violated":
            return task.outcome(confirmed_violation(task, kept[verdict]))
        return task.outcome(Ruling(verdict, task.assertion))


def _decide(task: PropertyTask) -> Ruling:
    assertion, near = task.assertion, None
    if task.table:
        with task.table.locating(0):
            near = assertion.columns.encode(next(task.table.chunks()).X[:NEAR_ROWS])
    return prove(
        assertion.model, assertion.stated, assertion.domain, near, proof=True, **_effort(task)
    )


def _effort(task: Task) -> dict[str, Any]:
    values = task.stated.values
    return {key: values[key] for key in ("timeout", "engine") if key in values}


def _refuse_foreign(output: Path, spec: str) -> None:
    """Only an earlier sign-off of this spec is ever replaced."""
    if output.exists() and not output.is_dir():
        raise InputError(f"cannot write to {output}: it is not a folder")
    try:
        files = read_results(output / RESULTS)["files"]
    except (OSError, InputError, InvalidProof):
        clashes = [name for name in (RESULTS, REPORT, JUNIT, EVIDENCE) if (output / name).exists()]
        if clashes and not (output / WORK).is_dir():  # which a kill among the renames leaves
            problem = f"{output / clashes[0]} is not from a sign-off; name another folder"
            raise InputError(problem) from None
        return
    for other in [
        f.get("path") for f in files if f.get("role") == "spec" and f.get("path") != spec
    ]:
        raise InputError(f"{output} holds the sign-off of {other}; name another folder")


def _publish(draft: Path, output: Path) -> None:
    """Only renames, which need no room on the disk. The results go last."""
    (output / EVIDENCE).mkdir(exist_ok=True)
    fresh = evidence_in(draft)
    for name in set(evidence_in(output)).difference(fresh):
        if name.startswith(f"{EVIDENCE}/check-"):
            (output / name).unlink()
    for name in [*fresh, REPORT, JUNIT, RESULTS]:
        (draft / name).replace(output / name)


def _versions() -> dict[str, str]:
    versions = {"robustsat": __version__, "Python": platform.python_version()}
    for module, name in _LIBRARIES.items():
        if found := getattr(sys.modules.get(module), "__version__", None):
            versions[name] = str(found)
    return versions
