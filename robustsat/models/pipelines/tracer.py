"""Follow each raw column through scikit-learn's transformers."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.preprocessing import StandardScaler
from sklearn.utils import _safe_indexing

from robustsat.errors import InputError
from robustsat.models.origin import unsupported
from robustsat.models.pipelines import curves, encoders
from robustsat.models.pipelines.refusals import refusal
from robustsat.models.pipelines.scalings import Scaling
from robustsat.models.pipelines.wires import Wire
from robustsat.models.scikit.private import private
from robustsat.models.scikit.wrappers import require_fitted, sklearn_name, steps_of
from robustsat.spec.categories import is_missing
from robustsat.spec.dtypes import RowType, by_column, numpy_type, own_floats, type_name

_ZERO = Scaling(low=0.0, high=0.0)  # an indicator, apart from its exceptions


class Features(NamedTuple):
    """The columns that one step of a pipeline hands to the next."""

    wires: list[Wire]
    sparse: bool = False
    sample: Any = None  # a row in the very types that a step gets; None if all are float64


class Tracer:
    """Also notes what the transformers reveal about the raw columns."""

    def __init__(self, absent_is_missing: bool) -> None:
        self._absent_is_missing = absent_is_missing  # of the zeros that sparse tables leave out
        self.vocabularies: dict[int, list[np.ndarray]] = defaultdict(list)  # one per encoder
        self.sentinels: dict[int, list[Hashable]] = defaultdict(list)
        self.none_varies: set[int] = set()  # where None is neither sure to be a gap nor unseen
        self.read: set[Wire] = set()  # by a transformer that looks at values, and wants them finite
        self.first_float: dict[int, np.dtype] = {}  # what a step first turns each raw column into

    def through(self, transformers: Sequence[Any], table: Features) -> Features:
        for transformer in transformers:
            kind = supported_kind(transformer)
            if kind not in ("ColumnTransformer", "FeatureUnion", "FunctionTransformer"):
                self.read.update(table.wires)
            sample = _after(transformer, table).sample
            table = _TRACERS[kind](self, transformer, table)._replace(sample=sample)
            self._note_floats(table)
            if table.sparse and self._absent_is_missing:
                table = table._replace(wires=[wire.excepting(0.0) for wire in table.wires])
        return table

    def _note_floats(self, table: Features) -> None:
        for wire, kind in zip(table.wires, _floats_in(table), strict=True):
            if kind is not None and not (wire.encoded or wire.is_indicator):
                self.first_float.setdefault(wire.source, kind)

    def _column_transformer(self, step: Any, table: Features) -> Features:
        wires, inputs = [], private(step, "input indices")
        parts = [each for each in step.transformers_ if inputs[each[0]] and each[1] != "drop"]
        uses = Counter(k for name, _, _ in parts for k in inputs[name])
        for name, part, selection in parts:
            chosen = [table.wires[k] for k in inputs[name]]
            _check_order(part, indices := inputs[name])
            if isinstance(selection, slice) and max(uses[k] for k in indices) > 1:  # it is a view
                _check_copies(step, part)
            sample = None if table.sample is None else _safe_indexing(table.sample, indices, axis=1)
            wires += self._branch(step, name, part, Features(chosen, table.sparse, sample)).wires
        return Features(wires, step.sparse_output_)

    def _union(self, step: Any, table: Features) -> Features:
        parts = [(name, part) for name, part in step.transformer_list if part != "drop"]
        for _, part in parts:
            _check_copies(step, part)
        made = [self._branch(step, name, part, table) for name, part in parts]
        return Features([w for each in made for w in each.wires], any(m.sparse for m in made))

    def _branch(self, step: Any, name: str, part: Any, table: Features) -> Features:
        made = self.through(steps_of(part), table)
        if (weight := (step.transformer_weights or {}).get(name)) is not None:
            made = _weighted(step, made, weight)
            self._note_floats(made)
        return made

    def _curve(
        self, step: Any, table: Features, shape: curves.CurveShape, names: Sequence[str] = ()
    ) -> Features:
        """`names` has the type that each column is computed in, if the result does not show it."""
        if table.sparse:
            raise unsupported(step, "it gets a sparse table; expected a dense one")
        self.read.update(table.wires)
        kinds = own_floats(tuple(names) or _types_in(_after(step, table))[0], len(table.wires))
        wires = []
        for column, (wire, kind) in enumerate(zip(table.wires, kinds, strict=True)):
            if not (wire.encoded or wire.is_indicator):
                self.first_float.setdefault(wire.source, kind)
            wires.append(wire.curved(curves.StepCurve(step, shape, kind.itemsize, column)))
        return Features(wires)

    def _function(self, step: Any, table: Features) -> Features:
        if step.func is None:  # "passthrough", once fitted
            return table
        if any(wire.before_nan() for wire in table.wires):  # it could make a number of -inf
            raise unsupported(step, "it follows a logarithm or a root; expected one of them alone")
        names = [step.func(np.ones(1, numpy_type(name))).dtype.name for name in _types_in(table)]
        return self._curve(
            step, table, curves.function_shape(step.func), names * (not step.validate)
        )

    def _quantiles(self, step: Any, table: Features) -> Features:
        if not (np.diff(step.quantiles_, axis=0) >= 0).all():  # `interp` then depends on the batch
            raise unsupported(step, "some column's quantiles are NaN or out of order; drop it")
        return self._curve(step, table, curves.QUANTILES[step.output_distribution])

    def _powers(self, step: Any, table: Features) -> Features:
        made = self._curve(step, table, curves.POWERS[step.method])
        if not step.standardize:
            return made
        sample = _after(step, table).sample  # of the right type, which is all that counts
        made = made._replace(sample=None if sample is None else np.asarray(sample))
        return self.through([private(step, "scaler")], made)

    def _bins(self, step: Any, table: Features) -> Features:
        if step.dtype == np.float32:
            raise unsupported(step, "it has dtype=float32; expected None or float64")
        if any((np.diff(edges[1:-1]) < 0).any() for edges in step.bin_edges_):
            raise unsupported(step, "its edges are out of order; refit it with fewer bins")
        made = self._curve(step, table, curves.BINS)
        if step.encode == "ordinal":
            return made
        pairs = zip(made.wires, step.n_bins_, strict=True)
        wires = [wire.excepting(k).scaled(_ZERO) for wire, count in pairs for k in range(count)]
        return Features(wires, step.encode == "onehot")

    def _binarizer(self, step: Any, table: Features) -> Features:
        return self._curve(step, table, curves.BINARIZER)

    def _standard_scaler(self, step: Any, table: Features) -> Features:
        centre, scale = step.mean_ if step.with_mean else 0.0, step.scale_ if step.with_std else 1.0
        if (
            (kind := _float_after(step, table)) != np.float64
            and not table.sparse
            and _narrows_terms()
        ):
            centre, scale = np.asarray(centre).astype(kind), np.asarray(scale).astype(kind)
        return _divide(step, table, scale, centre=centre)

    def _robust_scaler(self, step: Any, table: Features) -> Features:
        centre = step.center_ if step.with_centering and not table.sparse else 0.0
        return _divide(step, table, step.scale_ if step.with_scaling else 1.0, centre=centre)

    def _max_abs_scaler(self, step: Any, table: Features) -> Features:
        end = 1.0 if getattr(step, "clip", False) else np.inf
        return _divide(step, table, step.scale_, low=-end, high=end)

    def _min_max_scaler(self, step: Any, table: Features) -> Features:
        low, high = step.feature_range if step.clip else (-np.inf, np.inf)
        terms = {"factor": step.scale_, "offset": step.min_, "low": low, "high": high}
        return Features(_scale(step, table.wires, size=_float_after(step, table).itemsize, **terms))

    def _imputer(self, step: Any, table: Features) -> Features:
        wires = self._watch(step, table)
        kept = zip(wires, step.statistics_, strict=True)
        made = [wire for wire, fill in kept if step.keep_empty_features or fill == fill]
        if step.add_indicator:
            made += _indicators(wires, step.indicator_)
        return Features(made, table.sparse)

    def _indicator(self, step: Any, table: Features) -> Features:
        sparse = table.sparse if step.sparse == "auto" else step.sparse
        return Features(_indicators(self._watch(step, table), step), sparse)

    def _one_hot_encoder(self, step: Any, table: Features) -> Features:
        pairs = zip(
            self._ordinal_encoder(step, table).wires, private(step, "output widths"), strict=True
        )
        return Features([wire for wire, width in pairs for _ in range(width)], step.sparse_output)

    def _ordinal_encoder(self, step: Any, table: Features) -> Features:
        pairs = zip(table.wires, step.categories_, strict=True)
        return Features([self._encoded(step, wire, vocabulary) for wire, vocabulary in pairs])

    def _target_encoder(self, step: Any, table: Features) -> Features:
        width = len(step.classes_) if step.target_type_ == "multiclass" else 1
        return Features([w for w in self._ordinal_encoder(step, table).wires for _ in range(width)])

    def _category_encoder(self, step: Any, table: Features) -> Features:
        wires = list(table.wires)
        for column, vocabulary in encoders.vocabularies(step).items():
            wires[column] = self._encoded(step, wires[column], vocabulary)
            self.none_varies.add(wires[column].source)
        return Features([wires[column] for column in encoders.sources(step)])

    def _encoded(self, step: Any, wire: Wire, vocabulary: np.ndarray) -> Wire:
        if not (wire.encoded or (wire.is_indicator and wire.source in self.vocabularies)):
            if wire.scalings:
                raise unsupported(step, "it encodes a scaled column; expected a raw one")
            self.vocabularies[wire.source].append(vocabulary)
        return Wire(wire.source, encoded=True)

    def _selector(self, step: Any, table: Features) -> Features:
        return table._replace(wires=[table.wires[k] for k in step.get_support(indices=True)])

    def _watch(self, step: Any, table: Features) -> list[Wire]:
        """Note the value that an imputer takes for missing, unless that is NaN."""
        sentinel, wires = step.missing_values, table.wires
        if sentinel is not None and is_missing(sentinel):
            return wires
        for wire in wires:
            if not wire.encoded and not wire.scalings:
                self.sentinels[wire.source].append(sentinel)
        if not isinstance(sentinel, Real):
            return wires
        # The step joins its columns in one array, and NumPy compares in that array's type.
        kinds = [np.dtype(np.float64) if kind is None else kind for kind in _floats_in(table)]
        value = float(np.result_type(*set(kinds), sentinel).type(sentinel))  # type: ignore[arg-type]
        return [wire.excepting(value) for wire in wires]


def supported_kind(transformer: Any) -> str:
    """The key in `_TRACERS` of a fitted transformer that can be traced."""
    is_encoder = encoders.is_category_encoder(transformer)
    kind = "category encoder" if is_encoder else sklearn_name(transformer) or ""
    if kind not in _TRACERS or (kind == "FunctionTransformer" and not _is_known(transformer)):
        raise refusal(transformer, kind)
    if kind == "FeatureUnion" and transformer.transformer_list[0][1] == "drop":
        raise unsupported(transformer, "it records no columns if its first part is 'drop'; omit it")
    require_fitted(transformer)
    if not hasattr(transformer, "n_features_in_"):  # a stateless one passes for fitted
        raise InputError(f"got an unfitted {kind}; expected a fitted one: call fit first")
    return kind


def _check_copies(owner: Any, part: Any) -> None:
    """For a part that reads the very memory that another one does."""
    for step in steps_of(part):
        if not getattr(step, "copy", True):
            raise unsupported(owner, "a part may alter what another one reads; expected copy=True")
        for _, inner, *_ in getattr(step, "transformers_", ()):
            _check_copies(owner, inner)


def _check_order(part: Any, indices: list[int]) -> None:
    """Columns in reverse are a view with a negative stride, for which NumPy uses other code."""
    for first in steps_of(part)[:1]:
        is_function = sklearn_name(first) == "FunctionTransformer" and first.func is not None
        if is_function and _is_known(first) and len(indices) > 1 and (np.diff(indices) < 0).all():
            raise unsupported(
                first,
                "it gets its columns in reverse, so NumPy may round a single row unlike a batch; "
                "list them in the table's order and refit",
            )


def _is_known(step: Any) -> bool:
    is_listed = any(step.func is function for function in curves.FUNCTIONS)
    return step.func is None or (is_listed and not step.kw_args)


def _indicators(wires: list[Wire], indicator: Any) -> list[Wire]:
    return [wires[k].scaled(_ZERO) for k in indicator.features_]


def _divide(step: Any, table: Features, scale: Any, **terms: Any) -> Features:
    """Sparse columns are multiplied by the reciprocal, which rounds differently."""
    terms |= {"factor": 1 / scale} if table.sparse else {"divisor": scale}
    size = _float_after(step, table).itemsize
    return Features(_scale(step, table.wires, size=size, **terms), table.sparse)


def _weighted(step: Any, table: Features, weight: Any) -> Features:
    table = table._replace(sample=None if table.sample is None else table.sample * weight)
    kinds = [np.dtype(np.float64) if kind is None else kind for kind in _floats_in(table)]
    factor, size = [float(kind.type(weight)) for kind in kinds], [kind.itemsize for kind in kinds]
    return table._replace(wires=_scale(step, table.wires, factor=factor, size=size))


def type_of_sample(sample: Any) -> RowType:
    has_columns = hasattr(sample, "columns")
    return tuple(map(type_name, sample.dtypes)) if has_columns else type_name(sample.dtype)


def _types_in(table: Features) -> Sequence[str]:
    dtype = "float64" if table.sample is None else type_of_sample(table.sample)
    return by_column(dtype, len(table.wires))


def _floats_in(table: Features) -> list[np.dtype | None]:
    """Each column's plain float type, or None while it holds something else."""
    return [np.dtype(name) if name.startswith("float") else None for name in _types_in(table)]


def _after(step: Any, table: Features) -> Features:
    """The table with its sample transformed. A step may work in place, so it gets a copy."""
    return (
        table
        if table.sample is None
        else table._replace(sample=step.transform(table.sample.copy()))
    )


def _float_after(scaler: Any, table: Features) -> np.dtype:
    """The type that a scaler computes in."""
    return np.dtype(_floats_in(_after(scaler, table))[0])


@cache
def _narrows_terms() -> bool:
    """Does StandardScaler round its terms to the rows' type first? Only later releases do."""
    scaler = StandardScaler(with_std=False).fit([[1 + 2.0**-30]])
    return not scaler.transform(np.ones((1, 1), np.float32)).item()


def _scale(step: Any, wires: list[Wire], **terms: Any) -> list[Wire]:
    columns = [np.broadcast_to(term, len(wires)).tolist() for term in Scaling(**terms)]
    scalings = list(map(Scaling._make, zip(*columns, strict=True)))
    for column, scaling in enumerate(scalings):
        if not (np.isfinite(scaling[:4]).all() and scaling.divisor > 0 and scaling.factor > 0):
            raise unsupported(step, f"the scale of its column {column} is not a positive number")
    return [wire.scaled(scaling) for wire, scaling in zip(wires, scalings, strict=True)]


_SELECTORS = (
    "GenericUnivariateSelect RFE RFECV SelectFdr SelectFpr SelectFromModel SelectFwe SelectKBest "
    "SelectPercentile SequentialFeatureSelector VarianceThreshold"
)
_TRACERS: dict[str, Callable[[Tracer, Any, Features], Features]] = {
    "ColumnTransformer": Tracer._column_transformer,
    "FeatureUnion": Tracer._union,
    "FunctionTransformer": Tracer._function,
    "QuantileTransformer": Tracer._quantiles,
    "PowerTransformer": Tracer._powers,
    "KBinsDiscretizer": Tracer._bins,
    "Binarizer": Tracer._binarizer,
    "TargetEncoder": Tracer._target_encoder,
    "category encoder": Tracer._category_encoder,
    "StandardScaler": Tracer._standard_scaler,
    "RobustScaler": Tracer._robust_scaler,
    "MaxAbsScaler": Tracer._max_abs_scaler,
    "MinMaxScaler": Tracer._min_max_scaler,
    "SimpleImputer": Tracer._imputer,
    "MissingIndicator": Tracer._indicator,
    "OneHotEncoder": Tracer._one_hot_encoder,
    "OrdinalEncoder": Tracer._ordinal_encoder,
    **dict.fromkeys(_SELECTORS.split(), Tracer._selector),
}
