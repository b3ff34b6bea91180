"""`robustsat train`."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
import pyarrow as pa

from robustsat.cli import options
from robustsat.cli.outputs import check_outputs
from robustsat.cli.terminal import note, say
from robustsat.errors import InputError, abbreviate
from robustsat.inputs.names import fold
from robustsat.inputs.tables import Chunk, TableFile, with_records
from robustsat.inputs.threat_file import StatedThreat
from robustsat.inputs.values import is_missing, read_label, read_number
from robustsat.spec.columns import BadCell, Columns
from robustsat.spec.dtypes import by_column

_NOT_FOR = {
    "a tree or forest": ("export", "regression", "category", "learning_rate", "early_stopping"),
    "--booster": ("min_samples_leaf", "min_samples_split", "refine", "no_lean"),
    "--regression": ("attacker", "balanced"),
}


@click.command(short_help="Fit a tree, forest or booster that resists an attacker.")
@click.argument("data", type=options.FILE)
@options.training_threat
@click.option("--output", required=True, type=options.NEW_FILE, metavar="MODEL.json",
              help="Where to save the model.")  # fmt: skip
@click.option("--booster", is_flag=True,
              help="Fit boosted trees, which take text, gaps and --hamming.")  # fmt: skip
@click.option("--max-depth", type=int, metavar="D",
              help="[default: 5; 8 in a booster; no limit in a forest]")  # fmt: skip
@click.option("--trees", type=click.IntRange(1), metavar="N",
              help="Fit a forest of N trees, or boost for N rounds.")  # fmt: skip
@click.option("--min-samples-leaf", type=int, metavar="N",
              help="The fewest rows in a leaf.  [default: 1; up to 8 in a forest]")  # fmt: skip
@click.option("--min-samples-split", type=int, metavar="N", help="The fewest rows to split.")
@click.option("--max-features", type=int, metavar="N",
              help="Features to try at each split, or in each of a booster's trees.")  # fmt: skip
@click.option("--robust-weight", type=options.NonNegative(1), metavar="FRACTION",
              help="The share of the rows that attack.  [default: 1]")  # fmt: skip
@click.option("--attacker", metavar="LABEL", help="The only class that attacks.")
@click.option("--balanced", is_flag=True, help="Give every class the same weight.")
@click.option("--refine", is_flag=True, help="Spend longer to improve a single tree.")
@click.option("--no-lean", is_flag=True,
              help="Never shift a forest's vote towards the heaviest class.")  # fmt: skip
@click.option("--learning-rate", type=options.NonNegative(1), metavar="RATE",
              help="The size of a booster's steps.")  # fmt: skip
@click.option("--early-stopping", is_flag=True, default=None,
              help="Hold out some rows, and stop boosting when they gain no more.")  # fmt: skip
@click.option("--regression", is_flag=True, help="Boost for a label that is a quantity.")
@click.option("--category", metavar="COLUMN", multiple=True,
              help="Boost with these numbers as categories. Repeat for more.")  # fmt: skip
@click.option("--export", type=options.NEW_FILE, metavar="MODEL.txt",
              help="Also write the booster in LightGBM's format.")  # fmt: skip
@click.option("--seed", "random_state", type=int, default=0, metavar="N", show_default=True)
@options.jobs
@options.reading
def train(
    data: Path, stated: StatedThreat, reading: options.Reading, output: Path, booster: bool,
    **given: Any,
) -> None:  # fmt: skip
    """Fit a robust tree, forest or booster to DATA, and save it as JSON.

    Every column but --label, --id and --ignore is a feature.

    \b
      robustsat train train.csv --label y --linf 0.1 --max-depth 4 --output model.json
      robustsat train train.csv --label y --hamming 1 --booster --output model.json
    """
    export, named = given["export"], given["category"] if booster else None
    _check_options(given, booster, stated)
    check_outputs([output, export], [data, *stated.paths])
    stated = with_records(stated, None, reading, named)
    table = TableFile.for_training(data, reading, named)
    if not table.labelled:
        raise InputError("expected --label COLUMN, to say what the model should predict")
    names = tuple(table.names)
    columns = Columns.numeric(len(names), allows_nan=booster, categories=table.categories)
    model = _estimator(given, booster)
    model.set_params(attack_model=stated.threat(table.names, False, columns))
    _, X, texts, _ = table.whole() if booster else _only_numbers(table)
    assert texts is not None
    with table.locating(0):
        replace(columns, names=names).encode(X)  # names a missing value
        y = (
            table.quantities(texts)
            if given["regression"]
            else _classes(texts.tolist(), table.label_name)
        )
        if given["attacker"] is not None:
            attacker = read_label(given["attacker"], np.unique(y), "--attacker")
            model.set_params(**{"attackers" if booster else "one_adversarial_class": attacker})
        model.fit(_with_types(X, table), y)
    model.save(output)
    fitted = _describe(model)
    say(f"Fitted {fitted} to {len(X):,} rows of {len(names)} features, and saved {output}")
    if export:
        model.export(export)
        labels = (
            ""
            if given["regression"]
            else f", with the classes {abbreviate(model.classes_.tolist())}"
        )
        say(f"Exported {export} for LightGBM{labels}")


def _only_numbers(table: TableFile) -> Chunk:
    try:
        return table.whole()
    except InputError as error:
        if str(error).endswith("expected a number"):
            raise InputError(f"{error}; for a column of text, use --booster or --ignore") from error
        raise


def _check_options(given: dict[str, Any], booster: bool, stated: StatedThreat) -> None:
    kinds = ["--booster" if booster else "a tree or forest"] + ["--regression"] * given[
        "regression"
    ]
    for kind in kinds:
        for name in _NOT_FOR[kind]:
            if given[name] is not False and given[name] not in (None, ()):
                remedy = "expected only one of the two" if booster else "expected --booster with it"
                raise InputError(f"got --{name.replace('_', '-')} with {kind}; {remedy}")
    if not (stated.balls or stated.radii):
        raise InputError("expected the attacker's reach: --linf E, --hamming R, or one in --threat")
    if "hamming" in stated.balls and not booster:
        raise InputError("got hamming with a tree or forest; expected linf, or --booster")
    if given["refine"] and (given["trees"] or 1) > 1:
        raise InputError("got --refine with --trees; it improves single trees only")


def _estimator(given: dict[str, Any], booster: bool) -> Any:
    """With each of the options that is one of its parameters."""
    from robustsat import train as learners

    model: Any = learners.GrootForest() if (given["trees"] or 1) > 1 else learners.GrootTree()
    if booster:
        model = (
            learners.RobustBoostRegressor()
            if given["regression"]
            else learners.RobustBoostClassifier()
        )
    stated = given | {
        "n_estimators": given["trees"],
        "n_jobs": given["jobs"],
        "lean": not given["no_lean"],
        "class_weight": "balanced" if given["balanced"] else None,
    }
    names = [name for name in model.get_params() if stated.get(name) is not None]
    return model.set_params(**{name: stated[name] for name in names})


def _describe(model: Any) -> str:
    """Print what there is to see of a fitted model, and return what to call it."""
    if hasattr(model, "n_iter_"):
        return f"a booster of {model.n_iter_} round{'s' * (model.n_iter_ > 1)}"
    if hasattr(model, "tree_"):
        for line in model.to_text().splitlines():
            say(line)
        return "a tree"
    if model.lean_:
        say(f"To resist the attack, {model.lean_:.0%} of each vote goes to the heaviest class")
    return f"{model.n_estimators} trees"


def _with_types(X: np.ndarray, table: TableFile) -> Any:
    """The features with the file's names, and its Booleans and categories as such again."""
    cells: list[Any] = []
    for position, kind in enumerate(by_column(table.row_type(), X.shape[1])):
        if position in table.categories:
            cells.append(pa.array(X[:, position].tolist(), from_pandas=True).dictionary_encode())
            continue
        column = X[:, position].astype(float, copy=False)
        is_boolean = kind == "bool" and np.isin(column, (0, 1)).all()
        cells.append(column.astype(bool) if is_boolean else column)
    # An array could not say which of its columns are categories.
    is_named = table.named or table.categories
    return pa.table(cells, names=table.names) if is_named else np.column_stack(cells)


def _classes(texts: list[str], column: str) -> np.ndarray:
    """Whole numbers if all labels are, and otherwise each label's most common spelling."""
    counts = Counter(texts)
    for text in filter(lambda text: is_missing(text) and fold(text) != "none", counts):
        raise BadCell(texts.index(text), column, f"got {text!r}; expected a label")
    numbers = {text: read_number(text, None) for text in counts if not text.isalpha()}
    classes: dict[str, Any] = {
        text: int(number)
        for text, number in numbers.items()
        if number is not None and number.is_integer() and abs(number) < 2**53
    }
    if len(classes) < len(counts) == sum(number is not None for number in numbers.values()):
        text = next(text for text in counts if text not in classes)
        raise BadCell(texts.index(text), column, f"got {text!r}; expected a class, not a quantity")
    if len(classes) < len(counts):
        usual = {fold(text): text for text, _ in reversed(counts.most_common())}
        classes = {text: usual[fold(text)] for text in counts}
        for text in (text for text in counts if classes[text] != text):
            note(f"robustsat: taking the label {text!r} for {classes[text]!r}")
    return np.array([classes[text] for text in texts])
