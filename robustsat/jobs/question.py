"""What an audit asks, as the files that it writes state it."""

from typing import Any

from robustsat.models.probability import thresholds_of
from robustsat.verify.report import Subject


def question_of(subject: Subject) -> dict[str, Any]:
    return {
        "model": subject.model.digest,
        "target": subject.target and subject.target.digest,
        **thresholds_of(subject.model, subject.target),
        "threat": subject.threat.to_json(),
        "tolerance": subject.tolerance,
        **subject.aim._asdict(),
        "features": subject.names,
        "dtype": subject.space.columns.dtype,
        "fixed": subject.fixed,
    }
