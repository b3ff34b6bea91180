"""The options that several commands share. Each group reaches a command as one argument."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import Any

import click

from robustsat.cli.terminal import note
from robustsat.errors import InputError, require
from robustsat.inputs.models import Models
from robustsat.inputs.reading import ABSENT, DECIMAL_MARKS, FORMATS, Reading, known_encoding
from robustsat.inputs.threat_file import StatedThreat, read_threat

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
MODEL = click.Path(exists=True, path_type=Path)  # which may be an MLflow folder
OUTPUT = click.Path(dir_okay=False, allow_dash=True, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)  # which cannot be standard output
FOLDER = click.Path(file_okay=False, path_type=Path)
CONNECT_SECONDS = 10


class NonNegative(click.FloatRange):
    """A range of numbers that NaN cannot slip through."""

    def __init__(self, most: float | None = None) -> None:
        super().__init__(0, most)

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


class Amount(NonNegative):
    """Or a percentage, which `Linf` checks."""

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        return value if str(value).endswith("%") else super().convert(value, param, ctx)


def _group(name: str, build: Callable[..., Any], *options: Decorator) -> Decorator:
    """Add options to a command, which receives `build` of their values as `name`."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def gathered(**given: Any) -> Any:
            own = {key: given.pop(key) for key in signature(build).parameters if key in given}
            return command(**given, **{name: build(**own)})

        decorated: Callable[..., Any] = gathered
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


allow_pickle = click.option(
    "--allow-pickle", is_flag=True, help="Load pickle and joblib files, which can run any code."
)
_LOADING = (
    click.option("--threshold", type=NonNegative(1), metavar="P",
                 help="Predict the second of two classes where its probability is at least P."),
    allow_pickle,
    click.option("--missing", type=float, metavar="V",
                 help="The missing= of an XGBoost model, which its file omits."),
    click.option("--base-margin", type=float, metavar="M",
                 help="Of an XGBoost dump, which omits it."),
    click.option("--objective", metavar="NAME", help="Of an XGBoost dump."),
    click.option("--n-features", type=click.IntRange(1), metavar="N", help="Of an XGBoost dump."),
    click.option("--feature-names", metavar="A,B,...", help="Of an XGBoost dump, in its order."),
    click.option("--float-columns", is_flag=True,
                 help="An XGBoost dump's model was fitted on floats, so no threshold is rounded."),
)  # fmt: skip
_TARGET = click.option(
    "--target", "target_path", type=MODEL, metavar="MODEL",
    help="A second model, which the first must agree with all over the ball.",
)  # fmt: skip
_TARGET_THRESHOLD = click.option(
    "--target-threshold", type=NonNegative(1), metavar="P", help="The target's own --threshold."
)
_DTYPE = click.option(
    "--dtype", metavar="TYPE",
    help="What the model gets its rows as: float32, or by column, as in age=int64,pay=float32.",
)  # fmt: skip
models = _group("models", Models, _TARGET, _TARGET_THRESHOLD, _DTYPE, *_LOADING)
model_alone = _group("models", Models, _DTYPE, *_LOADING)
_OLD_MODEL = click.option(
    "--agrees-with", "target_path", type=MODEL, metavar="MODEL",
    help="This second model gives the same label, or a score within --tolerance.",
)  # fmt: skip
compared_models = _group("models", Models, _OLD_MODEL, _TARGET_THRESHOLD, _DTYPE, *_LOADING)
# A proof states its own dtype.
proved_models = _group("models", Models, _TARGET, _TARGET_THRESHOLD, *_LOADING)


def _stated_threat(
    threat_path: Path | None, linf: Any = None, hamming: Any = None, l1: Any = None, l2: Any = None
) -> StatedThreat:
    stated = read_threat(threat_path) if threat_path else StatedThreat()
    flags = {"linf": linf, "hamming": hamming, "l1": l1, "l2": l2}
    given = {norm: radius for norm, radius in flags.items() if radius is not None}
    if len(budgets := [norm for norm in given if norm != "linf"]) > 1:
        raise InputError(f"got --{' and --'.join(budgets)}; expected one budget, with any --linf")
    return stated.with_flags(given)


_LINF = click.option("--linf", type=Amount(), metavar="E",
                     help="Each feature moves by at most E, or by a share of it: 5%.")  # fmt: skip
_THREAT_FILE = click.option(
    "--threat", "threat_path", type=FILE, metavar="FILE",
    help="A TOML file with the ball, radii by column, and a domain.",
)  # fmt: skip
_HAMMING = click.option("--hamming", type=NonNegative(), metavar="R",
                        help="Up to R features change.")  # fmt: skip
threat = _group(
    "stated",
    _stated_threat,
    _LINF,
    _HAMMING,
    click.option("--l1", type=NonNegative(), metavar="E", help="The moves add up to at most E."),
    click.option("--l2", type=NonNegative(), metavar="E", help="The move's length is at most E."),
    _THREAT_FILE,
)  # fmt: skip
training_threat = _group("stated", _stated_threat, _LINF, _HAMMING, _THREAT_FILE)
threat_file = _group("stated", _stated_threat, _THREAT_FILE)


@dataclass(frozen=True)
class Solving:
    """The library's arguments for how a question is answered."""

    timeout: float | None = None
    engine: str = "auto"
    jobs: int = 1
    scheduler: str | None = None

    @contextmanager
    def arguments(self) -> Iterator[dict[str, Any]]:
        with self.workers() as workers:
            yield {"timeout": self.timeout, "engine": self.engine} | workers

    @contextmanager
    def workers(self) -> Iterator[dict[str, Any]]:
        arguments = {"n_jobs": self.jobs}
        if self.scheduler is None:
            yield arguments
            return
        distributed = require("distributed", "dask")
        try:
            client = distributed.Client(self.scheduler, timeout=CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise InputError(f"found no Dask scheduler at {self.scheduler}: {error}") from error
        with client:
            if not client.nthreads():
                note(f"robustsat: waiting for a worker to join {self.scheduler}")
            yield arguments | {"client": client}


def _timeout(share: str) -> Decorator:
    words = f"Seconds {share}.  [default: no limit]"
    return click.option("--timeout", type=NonNegative(), metavar="S", help=words)


_TIMEOUT = _timeout("for each row")
_ENGINE = click.option("--engine", type=click.Choice(["auto", "sat", "search"]), default="auto",
                       help="Both give the same verdicts.  [default: auto]")  # fmt: skip
jobs = click.option("--jobs", type=int, default=1, metavar="N", show_default=True,
                    help="How many cores to use; -1 is all of them.")  # fmt: skip
point_effort = _group("effort", Solving, _TIMEOUT, _ENGINE)
total_effort = _group("effort", Solving, _timeout("in all"), _ENGINE)
feature_effort = _group("effort", Solving, _timeout("for each feature"), _ENGINE)
_SCHEDULER = click.option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster.")
effort = _group("effort", Solving, _TIMEOUT, _ENGINE, jobs, _SCHEDULER)
workers = _group("effort", Solving, jobs, _SCHEDULER)
tolerance = click.option("--tolerance", type=NonNegative(), metavar="T",
                         help="How far a regressor's output may lie from the label.")  # fmt: skip
into = click.option("--into", metavar="LABEL", multiple=True,
                    help="Only this prediction counts as wrong. Repeat for more.")  # fmt: skip
score_of = click.option("--score-of", "class_name", metavar="CLASS",
                        help="Whose score is meant.  [default: the second of two]")  # fmt: skip
json_output = click.option("--json", "json_path", type=OUTPUT, metavar="FILE",
                           help="Write the results as JSON; - is standard output.")  # fmt: skip
csv_output = click.option("--csv", "csv_path", type=OUTPUT, metavar="FILE",
                          help="Write the results as CSV; - is standard output.")  # fmt: skip


def proof(of: str) -> Decorator:
    words = f"Save the proof of {of}."
    return click.option("--proof", "proof_path", type=NEW_FILE, metavar="FILE", help=words)


def proofs(of: str) -> Decorator:
    words = f"Save a proof of {of} as DIR/row-N.json.gz."
    return click.option("--proofs", type=FOLDER, metavar="DIR", help=words)


def _decimal_mark(context: Any, parameter: Any, word: str | None) -> str | None:
    return word and DECIMAL_MARKS[word]


def _known_encoding(context: Any, parameter: Any, name: str | None) -> str | None:
    try:
        return name and known_encoding(name)
    except InputError as error:
        raise click.BadParameter(f"{name!r} is not a text encoding.") from error


reading = _group(
    "reading",
    Reading,
    click.option("--label", metavar="COLUMN",
                 help="The column of true labels: a name, or a position (0 is first, -1 last)."),
    click.option("--id", metavar="COLUMN", help="The column that names each row in the results."),
    click.option("--ignore", metavar="COLUMN", multiple=True,
                 help="A column that is not a feature. Repeat for more."),
    click.option("--format", type=click.Choice(FORMATS),
                 help="[default: by the file's name]"),
    click.option("--header/--no-header", default=None, help="Whether the table has a header."),
    click.option("--decimal", type=click.Choice(list(DECIMAL_MARKS)), callback=_decimal_mark,
                 help="The decimal mark, where the numbers leave it open."),
    click.option("--encoding", metavar="NAME", callback=_known_encoding,
                 help="Of a CSV file.  [default: utf-8]"),
    click.option("--sheet", metavar="NAME", help="Of an xlsx workbook."),
    click.option("--first-index", type=click.IntRange(0, 1), metavar="0|1",
                 help="The number of a LIBSVM file's first feature."),
    click.option("--absent", type=click.Choice(ABSENT),
                 help="What an entry that a LIBSVM file leaves out means."),
)  # fmt: skip
