"""Recompute a sign-off from the model, the table and the evidence, trusting none of its files."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from robustsat.errors import InputError, InvalidProof, LimitExceeded
from robustsat.files import MAX_FILE_BYTES, PathLike, check_document, read_bytes, to_json
from robustsat.models.evaluate import numpy_only
from robustsat.proofs.checker import MAX_PROOF_BYTES, check_proof, parse
from robustsat.signoff.check_rows import check_rows
from robustsat.signoff.differences import require_same, require_same_lines
from robustsat.signoff.folder import (
    FORMAT_VERSION,
    JUNIT,
    REPORT,
    RESULTS,
    SignOff,
    evidence_in,
    evidence_name,
    evidence_names,
)
from robustsat.signoff.meter import Meter, library_meter
from robustsat.signoff.plan import Plan
from robustsat.signoff.tasks import PropertyTask, Task
from robustsat.verify import Ruling
from robustsat.verify.confirm import confirm_violation
from robustsat.verify.report import Check, File


def check_sign_off(
    folder: PathLike, spec: PathLike, *, allow_pickle: bool = False,
    max_bytes: int = MAX_PROOF_BYTES,
) -> SignOff:  # fmt: skip
    """Confirm every figure and gate of a folder that `sign_off` wrote, with no engine.

    Raises InvalidProof with the first thing that is wrong. A folder may be right about a check that
    fails, so look at the result too. `max_bytes` limits one proof.
    """
    return check_folder(Path(folder), spec, allow_pickle, max_bytes, library_meter)


@numpy_only()
def check_folder(
    folder: Path, spec: PathLike, allow_pickle: bool, max_bytes: int, meter: Meter
) -> SignOff:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; expected the output of a sign-off")
    with _about(RESULTS):
        recorded = read_results(folder / RESULTS)
    plan = Plan(spec, allow_pickle, trusts_spec=False, vet=partial(_require_signed, recorded))
    _compare_questions(recorded["checks"], plan)
    checks = [
        _confirm(task, entry, folder, max_bytes, meter)
        for task, entry in zip(plan.tasks, recorded["checks"], strict=True)
    ]
    for name in sorted(set(evidence_in(folder)) - set(evidence_names(plan, checks)))[:1]:
        raise InvalidProof(f"{name} is the evidence of no check")
    signed = SignOff.of(plan, checks, folder, recorded["date"], recorded["versions"])
    _compare_summaries(recorded, signed, plan, folder)
    return signed


@contextmanager
def _about(name: str) -> Iterator[None]:
    """Whatever is wrong with a file of the folder is a mismatch, and not bad input."""
    try:
        yield
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError) as error:
        raise InvalidProof(f"{name} is missing") from error
    except LimitExceeded as error:
        raise LimitExceeded(f"{name}: {error}") from error
    except (InvalidProof, InputError) as error:
        raise InvalidProof(f"{name}: {error}") from error


def read_results(path: Path) -> dict[str, Any]:
    recorded = parse(read_bytes(path, MAX_FILE_BYTES), MAX_FILE_BYTES)
    check_document(recorded, "sign-off", FORMAT_VERSION)
    for key, kind, item in (
        ("date", str, str), ("versions", dict, str), ("files", list, dict), ("checks", list, dict),
    ):  # fmt: skip
        value = recorded.get(key)
        items = value.values() if isinstance(value, dict) else value
        if not isinstance(value, kind) or not all(isinstance(each, item) for each in items):
            raise InvalidProof(f"the key {key!r} is absent or malformed")
    try:
        to_json([recorded["date"], recorded["versions"]])  # both are written out again
    except TypeError as error:
        raise InvalidProof(f"the date or a version is malformed: {error}") from error
    return dict(recorded)


def _require_signed(recorded: dict[str, Any], file: File) -> None:
    """Before the file is read, so that no change to it passes for bad input."""
    if not any(each.get("sha256") == file.sha256 for each in recorded["files"]):
        raise InvalidProof(
            f"the {file.role} {file.path} is not the file that was signed off: "
            f"its SHA-256 is {file.sha256}"
        )


def _compare_questions(entries: list[dict[str, Any]], plan: Plan) -> None:
    if len(entries) != len(plan.tasks):
        raise InvalidProof(f"{RESULTS} has {len(entries)} checks, and the spec {len(plan.tasks)}")
    for task, entry in zip(plan.tasks, entries, strict=True):
        with _about(f"{task.stated.place} in {RESULTS} is not the spec's"):
            require_same(entry.get("question"), task.question(), "")


def _confirm(
    task: Task, entry: dict[str, Any], folder: Path, max_bytes: int, meter: Meter
) -> Check:
    if isinstance(task, PropertyTask):
        return task.outcome(_ruling(task, entry, folder, max_bytes))
    name = evidence_name(task)
    with _about(name), meter(task.stated.place.capitalize(), task.table.count) as advance:
        check_rows(task, folder / name, max_bytes, advance)
    return task.outcome()


def _ruling(task: PropertyTask, entry: dict[str, Any], folder: Path, max_bytes: int) -> Ruling:
    """The recorded result only says which evidence to demand."""
    verdict = {"passed": "holds", "failed": "violated"}.get(str(entry.get("result")), "unknown")
    if verdict != "unknown":
        with _about(name := evidence_name(task, verdict)):
            if verdict == "violated":
                return confirmed_violation(task, folder / name)
            claim = check_proof(folder / name, *task.assertion.models, max_bytes=max_bytes)
            require_same(json.loads(to_json(dict(claim))), task.question(), "claim")
    return Ruling(verdict, task.assertion)


def confirmed_violation(task: PropertyTask, path: Path) -> Ruling:
    document = parse(read_bytes(path, MAX_PROOF_BYTES), MAX_PROOF_BYTES)
    check_document(document, "counterexample", FORMAT_VERSION)
    return confirm_violation(task.assertion, document.get("records"))


def _compare_summaries(recorded: dict[str, Any], signed: SignOff, plan: Plan, folder: Path) -> None:
    expected = signed.to_json()
    for task, entry, figures in zip(
        plan.tasks, recorded["checks"], expected["checks"], strict=True
    ):
        with _about(f"{task.stated.place} in {RESULTS}"):
            require_same(entry, figures, "")
    for file in signed.provenance.files:
        _require_signed(recorded, file)
    with _about(RESULTS):
        require_same(recorded, expected, "")
    for name, contents in ((REPORT, signed.to_html()), (JUNIT, signed.to_junit())):
        with _about(name):
            require_same_lines(read_bytes(folder / name), contents)
