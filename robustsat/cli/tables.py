"""How every command about the rows of a table begins."""

from __future__ import annotations

from pathlib import Path

from robustsat.cli.outputs import check_outputs
from robustsat.inputs.models import Models
from robustsat.inputs.reading import Reading
from robustsat.inputs.tables import TableFile, with_records
from robustsat.inputs.threat_file import StatedThreat


def open_table(
    data: Path, models: Models, stated: StatedThreat, reading: Reading, *outputs: Path | None
) -> tuple[TableFile, StatedThreat]:
    """The table, and the threat with any records of its domain. A bad output is refused first."""
    check_outputs(outputs, [*models.paths, data, *stated.paths])
    stated = with_records(stated, models, reading)
    return TableFile.for_models(data, models, reading), stated
