"""A model behind scikit-learn's transformers, as a model of the raw columns."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_matrix

from robustsat.errors import InputError, UnsupportedModel, abbreviate
from robustsat.models.boosters.common import unlisted_code
from robustsat.models.build import FLOAT32_LIMIT
from robustsat.models.ensemble import Ensemble
from robustsat.models.live import LiveModel, quietly
from robustsat.models.pipelines.front import Front, Survey
from robustsat.models.pipelines.limits import RawLimits
from robustsat.models.pipelines.splits import Rewriter
from robustsat.models.pipelines.tracer import Features, Tracer, supported_kind, type_of_sample
from robustsat.models.pipelines.wires import Wire
from robustsat.models.probe import probe
from robustsat.models.scikit.tables import as_input, names_of, pandas
from robustsat.spec.categories import Categories
from robustsat.spec.columns import Columns, Pole
from robustsat.spec.dtypes import FLOAT64, OBJECT, RowType, by_column, numpy_type, own_floats

_IGNORED = Categories(("",), allows_unseen=True, ignored=True)


def read_pipeline(
    transformers: Sequence[Any], library: str, read_inner: Callable[..., Ensemble]
) -> Ensemble:
    """`read_inner` reads the last step, which is from `library`, with the whole's `predict`."""
    supported_kind(transformers[0])
    count = transformers[0].n_features_in_
    tracer = Tracer(absent_is_missing=library == "xgboost")
    table = tracer.through(transformers, Features([Wire(column) for column in range(count)]))
    inner = read_inner()
    accepted = _accepted_columns(inner, table, library)
    candidates = _candidate_categories(tracer, table.wires, accepted)
    if candidates or names_of(transformers[0]):
        used = {wire.source for wire in (*tracer.read, *table.wires)}
        candidates |= {column: _IGNORED for column in range(count) if column not in used}
    objects = {column for column in candidates if not candidates[column].are_numbers}
    objects |= {c for c, known in tracer.vocabularies.items() if known[0].dtype.kind == "O"}
    kinds = [OBJECT if column in objects else FLOAT64 for column in range(count)]
    absent = np.nan if library == "xgboost" else 0.0
    front = Front(transformers, accepted, kinds, absent)
    limits = RawLimits(count, table.wires, accepted, tracer.read, candidates)
    baseline = [
        _plain_category(tracer, candidates, c) if c in candidates else limits.plain_number(c)
        for c in range(count)
    ]
    if varying := tracer.none_varies & objects:
        candidates |= _with_none(Survey(front, table.wires, baseline), table, candidates, varying)
    if table.sparse:
        sample = Survey(front, table.wires, baseline).sample
        inner = _behind_sparse(sample, library, inner, read_inner)
    return _Pipeline(front, inner, candidates, baseline).folded(front, table, tracer)


class _Pipeline(NamedTuple):
    """What does not depend on the type of the rows."""

    front: Front  # for float64
    inner: Ensemble
    candidates: dict[int, Categories]
    baseline: list[Any]  # a raw row that the transformers accept

    def folded(self, front: Front, table: Features, tracer: Tracer) -> Ensemble:
        inner, candidates = self.inner, self.candidates
        count = len(self.baseline)
        survey = Survey(front, table.wires, self.baseline)
        finite = RawLimits(count, table.wires, inner.columns, tracer.read, candidates)
        limits, poles = finite.accepted(survey)
        rewriter = Rewriter(inner, table.wires, candidates, limits, survey)
        trees, values = rewriter.trees()
        columns = rewriter.columns(front.names)
        live = inner.live and _behind(front, columns, inner.live)
        if live and (raising := _raising(live, poles, self.baseline)):
            live, columns = _past_poles(live, raising), replace(columns, poles=raising)
        return replace(
            inner, trees=trees, values=values, columns=columns, live=live, read_for=self.read_for
        )

    def read_for(self, dtype: RowType) -> Ensemble:
        """Stand a table of floats in for the user's, such that every step computes alike."""
        given = by_column(dtype, len(self.baseline))
        pairs = zip(self.front.kinds, given, strict=True)
        kinds = [usual if usual == OBJECT else kind for usual, kind in pairs]
        table, tracer = self._trace(kinds)
        floats = self._floats(kinds, table, tracer, is_array=isinstance(dtype, str))
        stand_in, tracer = self._trace(floats)
        if [w.scalings for w in table.wires] != [w.scalings for w in stand_in.wires]:
            raise UnsupportedModel(
                "cannot verify Pipeline on these rows: it turns one column of small integers into "
                "both float32 and float64; expected that column as floats"
            )
        form = probe(self.folded(self.front._replace(kinds=floats), stand_in, tracer))
        return replace(form, floats=tuple(map(numpy_type, floats)))

    def _trace(self, kinds: list[str]) -> tuple[Features, Tracer]:
        """Follow a row with these dtypes through the real transformers."""
        front, tracer = self.front, Tracer(absent_is_missing=bool(np.isnan(self.front.absent)))
        sizes = [kind.itemsize for kind in own_floats(tuple(kinds), len(kinds))]
        wires = [Wire(column, size=size) for column, size in enumerate(sizes)]
        with quietly():
            try:
                sample = as_input(np.fromiter(self.baseline, object)[None], front.names, kinds)
                return tracer.through(front.transformers, Features(wires, sample=sample)), tracer
            except (TypeError, ValueError) as error:
                raise InputError(
                    f"got rows of the types {abbreviate(dict.fromkeys(kinds))}, "
                    f"on which the pipeline fails: {error}"
                ) from error

    def _floats(
        self, kinds: list[str], table: Features, tracer: Tracer, is_array: bool
    ) -> list[str]:
        """A column that holds no floats takes the type that a step or the model first gives it."""
        last = self.inner.floats_of(type_of_sample(table.sample), len(table.wires))
        met = {
            wire.source: kind
            for wire, kind in zip(table.wires, last, strict=True)
            if not (wire.encoded or wire.is_indicator)
        } | tracer.first_float
        other = min(met.values(), default=np.dtype(FLOAT64)) if is_array else np.dtype(FLOAT64)
        return [
            kind if kind == OBJECT or numpy_type(kind).kind == "f" else met.get(column, other).name
            for column, kind in enumerate(kinds)
        ]


def _behind(front: Front, columns: Columns, live: LiveModel) -> LiveModel:
    """Let the live model take raw rows. A booster knows named categories by their dtype."""
    kinds, scores = list(front.kinds), live.scores
    for column, known in columns.categories.items():
        if known.has_codes:
            values = [*known.values, *[known.unseen] * known.allows_unseen]
            kinds[column] = pandas().CategoricalDtype(pandas().Index(values, known.dtype))
    as_table = partial(as_input, names=front.names, kinds=kinds)
    scores_of_raw = scores and (lambda X: scores(front.transform_table(X)))
    return replace(live, as_table=as_table, scores=scores_of_raw)


def _raising(live: LiveModel, poles: list[Pole], baseline: list[Any]) -> tuple[Pole, ...]:
    raising = []
    for pole in poles:
        row = np.fromiter(baseline, object)[None]
        row[0, pole.column] = math.nextafter(pole.last_nan, math.inf)
        try:
            live.predict_rows(row)
        except ValueError:
            raising.append(pole)
    return tuple(raising)


def _past_poles(live: LiveModel, raising: tuple[Pole, ...]) -> LiveModel:
    """As in the trees, a pole at which `predict` raises stands for the first number above it."""

    def as_table(rows: np.ndarray) -> Any:
        rows = rows.copy()
        for column, below, first in raising:
            cells = rows[:, column].astype(np.float64)
            rows[(below < cells) & (cells < first), column] = first
        return live.as_table(rows)

    return replace(live, as_table=as_table)


def _with_none(
    survey: Survey, table: Features, candidates: dict[int, Categories], columns: Collection[int]
) -> dict[int, Categories]:
    """None is a gap in those of the columns where it does what NaN does, and else a category."""
    wires = {k: wire.source for k, wire in enumerate(table.wires) if wire.source in columns}
    outputs = survey.run({column: [None, np.nan] for column in columns}, wires).outputs
    apart = {wires[k] for k, pair in outputs.items() if len(np.unique(pair)) > 1}
    return {
        column: replace(known, values=tuple(dict.fromkeys([*known.values, None])))
        if column in apart
        else replace(known, none_is_missing=True)
        for column, known in candidates.items()
        if column in columns
    }


def _accepted_columns(inner: Ensemble, table: Features, library: str) -> Columns:
    """What the last step accepts from this table."""
    if table.sparse and inner.columns.categories:
        raise UnsupportedModel(
            f"cannot verify Pipeline: its {inner.source} takes categories from a sparse matrix"
        )
    if len(table.wires) != len(inner.columns):
        raise UnsupportedModel(
            f"cannot verify Pipeline: its transformers give {len(table.wires)} columns; "
            f"its {inner.source} expects {len(inner.columns)}"
        )
    if table.sparse and library == "sklearn":
        return replace(inner.columns, allows_nan=np.zeros(len(inner.columns), bool))
    return inner.columns


def _behind_sparse(
    sample: Any, library: str, inner: Ensemble, read_inner: Callable[..., Ensemble]
) -> Ensemble:
    """Boosters take another path for each sparse format."""
    if library == "lightgbm" and not isinstance(sample, csc_matrix):
        return read_inner(sparse=True)  # it rounds tiny numbers to zero in dense and CSC rows only
    if library == "xgboost" and sample.format != "csr":  # a DMatrix refuses what overflows float32
        limit = np.minimum(inner.columns.upper, FLOAT32_LIMIT)
        return replace(inner, columns=replace(inner.columns, lower=-limit, upper=limit))
    return inner


def _candidate_categories(
    tracer: Tracer, wires: list[Wire], inner: Columns
) -> dict[int, Categories]:
    """The raw columns that are categorical, with every value that some step knows."""
    known: dict[int, list[Categories]] = defaultdict(list)
    for column, vocabularies in tracer.vocabularies.items():
        for vocabulary in vocabularies:
            values = tuple(value for value in vocabulary.tolist() if value == value)
            known[column].append(Categories(values, none_is_missing=vocabulary.dtype.kind != "O"))
    measured = set()  # columns that also reach the model as a quantity
    for position, wire in enumerate(wires):
        if wire.encoded or wire.is_indicator:
            continue
        if position not in inner.categories:
            measured.add(wire.source)
        elif wire.scalings:
            raise UnsupportedModel("cannot verify Pipeline: it scales a categorical column")
        else:
            known[wire.source].append(inner.categories[position])
    for position in inner.categories:
        if wires[position].is_indicator and wires[position].source not in known:
            raise UnsupportedModel("cannot verify Pipeline: it takes an indicator for a category")
    return {
        column: Categories(
            _known_values(each, tracer.sentinels[column]),
            allows_unseen=column not in measured,
            whole_numbers=any(categories.whole_numbers for categories in each),
            has_codes=any(categories.has_codes for categories in each),
            hashed=any(categories.hashed for categories in each),
            dtype=each[-1].dtype,
            none_is_missing=all(categories.none_is_missing for categories in each),
        )
        for column, each in sorted(known.items())
    }


def _known_values(each: list[Categories], sentinels: list[Any]) -> tuple[Any, ...]:
    """A booster lists one code for all the others, and another step may single that one out."""
    values = [value for known in each for value in known.values] + sentinels
    if any(c.whole_numbers and not c.hashed and len(c.values) < len(values) for c in each):
        values.append(unlisted_code(values))
    return tuple(dict.fromkeys(values))


def _plain_category(tracer: Tracer, candidates: dict[int, Categories], column: int) -> Any:
    """A value that every encoder of the column has seen."""
    seen = [set(vocabulary.tolist()) for vocabulary in tracer.vocabularies.get(column, ())]
    return next((v for v in candidates[column].values if all(v in each for each in seen)), np.nan)
