"""`robustsat init`."""

from __future__ import annotations

import os
from pathlib import Path

import click

from robustsat.cli import options
from robustsat.cli.outputs import STANDARD_OUTPUT, check_outputs, writing
from robustsat.cli.terminal import note
from robustsat.errors import InputError
from robustsat.signoff.starter import first_spec


@click.command(short_help="Write a first file of checks for a model and a table.")
@click.argument("model_path", metavar="MODEL", type=options.MODEL)
@click.argument("data", type=options.FILE)
@click.option("--output", type=options.OUTPUT, default="signoff.toml", show_default=True,
              metavar="FILE", help="A new file; - is standard output.")  # fmt: skip
@options.model_alone
@options.reading
def init(models: options.Models, data: Path, output: Path, reading: options.Reading) -> None:
    """Write a commented spec for MODEL and DATA, which `robustsat verify` runs as it is.

    Its radii, gates and domain are first guesses from the table, for you to edit. So are --label
    and --id, where only one column could be meant.

    \b
      robustsat init model.json test.csv
      robustsat verify signoff.toml --output signoff
    """
    _refuse_existing(output)
    check_outputs([output], [])
    spec = first_spec(models, data, reading, output.parent)
    with writing(output) as file:
        file.write(spec)
        _refuse_existing(output)  # a long table leaves time for one to appear
    if output != STANDARD_OUTPUT:
        note(f"robustsat: wrote {output}; edit its first guesses, and give it to robustsat verify")


def _refuse_existing(output: Path) -> None:
    if output != STANDARD_OUTPUT and os.path.lexists(output):
        raise InputError(f"{output} exists already; expected a new file for --output")
