"""A model behind scikit-learn's transformers, as a model of the raw columns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csc_matrix

from robustsat.arrays import FLOAT64_MAX
from robustsat.categories import Categories
from robustsat.columns import Columns
from robustsat.errors import UnsupportedModel
from robustsat.models.build import FLOAT32_LIMIT
from robustsat.models.ensemble import Ensemble
from robustsat.models.pipelines.front import Front, Survey
from robustsat.models.pipelines.splits import Rewriter
from robustsat.models.pipelines.wires import Chains, Table, Tracer, Wire, supported_kind
from robustsat.models.scikit.live import names_of

# A column that the pipeline drops may hold anything, such as a name.
_IGNORED = Categories(("",), allows_unseen=True)


def read_pipeline(
    transformers: Sequence[Any], library: str, read_inner: Callable[..., Ensemble]
) -> Ensemble:
    """`read_inner` reads the last step, which is from `library`."""
    supported_kind(transformers[0])
    count = transformers[0].n_features_in_
    tracer = Tracer(absent_is_missing=library == "xgboost")
    table = tracer.through(transformers, Table([Wire(column) for column in range(count)]))
    inner = read_inner()
    accepted = _accepted_columns(inner, table, library)
    candidates = _candidate_categories(tracer, table.wires, accepted)
    if candidates or names_of(transformers[0]):
        used = {wire.source for wire in (*tracer.read, *table.wires)}
        candidates |= {column: _IGNORED for column in range(count) if column not in used}
    objects = {column for column in candidates if not candidates[column].are_numbers}
    objects |= {c for c, known in tracer.vocabularies.items() if known[0].dtype.kind == "O"}
    front = Front(transformers, accepted, objects, np.nan if library == "xgboost" else 0.0)
    baseline = [_plain_value(tracer, candidates, column) for column in range(count)]
    survey = Survey(front, table.wires, baseline)
    if table.sparse:
        inner = _behind_sparse(survey.sample, library, inner, read_inner)
    limits = _numeric_limits(count, table.wires, inner.columns, tracer.read, candidates)
    rewriter = Rewriter(inner, table.wires, candidates, limits, survey)
    trees, values = rewriter.trees()
    return replace(
        inner,
        trees=trees,
        values=values,
        columns=rewriter.columns(front.names),
        live_predict=front.then(inner.live_predict or inner.predict),
        live_sums=inner.live_sums and front.then(inner.live_sums),
    )


def _accepted_columns(inner: Ensemble, table: Table, library: str) -> Columns:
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
            tuple(dict.fromkeys([v for c in each for v in c.values] + tracer.sentinels[column])),
            allows_unseen=column not in measured,
            whole_numbers=any(categories.whole_numbers for categories in each),
            has_codes=any(categories.has_codes for categories in each),
            none_is_missing=all(categories.none_is_missing for categories in each),
        )
        for column, each in sorted(known.items())
    }


def _plain_value(tracer: Tracer, candidates: dict[int, Categories], column: int) -> Any:
    """A value that every encoder of the column has seen."""
    if column not in candidates:
        return 0.0
    seen = [set(vocabulary.tolist()) for vocabulary in tracer.vocabularies.get(column, ())]
    return next((v for v in candidates[column].values if all(v in each for each in seen)), np.nan)


def _numeric_limits(
    count: int,
    final: list[Wire],
    inner: Columns,
    read: Collection[Wire],
    categorical: Collection[int],
) -> Columns:
    """The raw numbers that stay finite on the way, and end within the inner model's limits."""
    wires, ends = [*final, *read], np.full(len(read), FLOAT64_MAX)
    sources = np.array([wire.source for wire in wires])
    numeric = np.flatnonzero(~np.isin(sources, list(categorical)))
    chains, limits = Chains([wire.scalings for wire in wires]), Columns.numeric(count)
    with np.errstate(over="ignore"):
        too_low = np.nextafter(np.append(inner.lower, -ends), -np.inf)
    first = np.nextafter(chains.pull_back(numeric, too_low[numeric]), np.inf)
    last = chains.pull_back(numeric, np.append(inner.upper, ends)[numeric])
    np.maximum.at(limits.lower, sources[numeric], first)
    np.minimum.at(limits.upper, sources[numeric], last)
    return limits
