"""`robustsat sensitivity`."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click
import numpy as np

from robustsat import verify
from robustsat.cli import options
from robustsat.cli.outputs import STANDARD_OUTPUT, check_outputs, writing
from robustsat.cli.results import Fields, ResultFiles, attribute_fields
from robustsat.cli.terminal import Exit, say
from robustsat.errors import InputError, require
from robustsat.inputs.tables import with_records
from robustsat.inputs.threat_file import StatedThreat, matcher
from robustsat.proofs.property_claim import PropertyStatement
from robustsat.spec.dtypes import FLOAT64
from robustsat.verify.rulings import figure_size

_PICTURES = ".png", ".svg", ".pdf"


@click.command(short_help="Find how far each feature alone can move the score.")
@click.argument("model_path", metavar="MODEL", type=options.MODEL)
@click.option("--feature", "features", metavar="FEATURE", multiple=True,
              help="Repeat for more, each on its own.  [default: all]")  # fmt: skip
@options.score_of
@options.threat_file
@options.json_output
@options.csv_output
@click.option("--plot", "plot_path", type=options.NEW_FILE, metavar="FILE",
              help="Draw a bar chart, as .png, .svg or .pdf.")  # fmt: skip
@options.feature_effort
@options.model_alone
def sensitivity(
    models: options.Models, stated: StatedThreat, effort: options.Solving,
    features: tuple[str, ...], class_name: str | None, json_path: Path | None,
    csv_path: Path | None, plot_path: Path | None,
) -> int:  # fmt: skip
    """Rank the features by the most that each alone can change the score of MODEL, on any record.

    A change is a pair of bounds if time ran out. Of --threat, only the domain counts.

    \b
      robustsat sensitivity model.json --timeout 10 --plot sensitivity.png
    """
    check_outputs([json_path, csv_path, plot_path], [*models.paths, *stated.paths])
    figure = plot_path and _figure_for(plot_path)
    stated = with_records(stated, models, options.Reading())
    names, by_name = models.model.columns.shown_names, bool(models.model.columns.names)
    model, _ = models.for_rows(FLOAT64, names)
    domain, label = stated.domain_for(names, by_name), models.label(class_name, "--score-of")
    chosen = dict.fromkeys(map(matcher(names, by_name, "--feature"), features))

    def ask(feature: int | str | None) -> Any:
        return verify.sensitivity(
            model, feature, domain, effort.timeout, label=label, engine=effort.engine
        )

    found = verify.Sensitivities.ranked(map(ask, chosen)) if chosen else ask(None)
    claim = PropertyStatement(found[0].assertion).to_claim()
    about: dict[str, Any] = {"format": "robustsat-sensitivities", "version": 1, "features": names}
    about |= {key: claim[key] for key in ("model", "dtype", "domain", "missing", "unseen")}
    about["score_of"] = model.classes[-1] if label is None and model.classes is not None else label
    with ExitStack() as stack:
        results = ResultFiles(stack, json_path, csv_path, about)
        results.add(_fields(found))
        results.finish({"exact": sum(each.is_exact for each in found)})
    if plot_path and figure:
        figure.set_size_inches(figure_size(len(found)))
        found.plot(figure.subplots())
        with writing(plot_path) as file:
            figure.savefig(file, format=plot_path.suffix[1:].lower())
    for line in found.lines():
        say(line, err=STANDARD_OUTPUT in (json_path, csv_path))
    return Exit.SUCCESS


def _figure_for(path: Path) -> Any:
    """Fails before the work starts. A figure that pyplot does not know needs no display."""
    if path.suffix.lower() not in _PICTURES:
        raise InputError(f"got --plot {path}; expected a name that ends in {', '.join(_PICTURES)}")
    return require("matplotlib.figure", "plot").Figure(layout="constrained")


def _fields(found: verify.Sensitivities) -> Fields:
    return {
        "feature": np.array([each.name for each in found], dtype=object),
        **attribute_fields(found, ("lower", "upper", "is_exact")),
        "low_point": [each.counterexample[0].tolist() for each in found],
        "high_point": [each.counterexample[1].tolist() for each in found],
    }
