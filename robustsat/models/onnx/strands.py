"""The operators in front of the trees, followed one cell of a row at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from robustsat.errors import LimitExceeded
from robustsat.models.onnx.graph import OnnxGraph, Operator, kind_of
from robustsat.models.pipelines.scalings import Scaling

MAX_COLUMNS = 200_000  # of one tensor
MAX_CELLS = 2_000_000  # in a row of all tensors together, each counted once for each scaling
FLOAT_SIZES = {"float32": 4, "float64": 8}
WHOLE_FLOAT32 = 2**24  # below this, no two whole numbers round to one float32
_TERMS = {"Sub": "centre", "Div": "divisor", "Mul": "factor", "Add": "offset"}


@dataclass(frozen=True)
class Strand:
    """One cell of a tensor, as a function of one raw column."""

    source: int
    scalings: tuple[Scaling, ...] = ()
    lookup: dict[Hashable, float] | None = None  # an encoder, which comes before the scalings
    default: float = 0.0  # what it gives for other values
    fill: tuple[int, float] = (0, math.nan)  # what NaN has become after so many scalings
    truncated: bool = False  # cast to an integer, which only an encoder may read

    @property
    def is_raw(self) -> bool:
        return self.lookup is None and all(s == Scaling(size=s.size) for s in self.scalings)

    def scaled(self, scaling: Scaling) -> Strand:
        return replace(self, scalings=(*self.scalings, scaling))


class Bundle(NamedTuple):
    """A tensor without its first axis, which runs over the rows."""

    strands: np.ndarray
    kind: str

    def changed(self, change: Callable[..., Strand], *terms: Any, kind: str = "") -> Bundle:
        """`change(strand, *terms)` for each cell. The terms are broadcast."""
        shape = (1, *self.strands.shape)
        spread = [np.broadcast_to(term, shape).ravel().tolist() for term in terms]
        strands = map(change, self.strands.flat, *spread)
        return _bundle(strands, self.strands.shape, kind or self.kind)


class Preprocessing:
    """Follows the graph's inputs, and notes what the operators ask of each raw column."""

    def __init__(self, graph: OnnxGraph) -> None:
        self._constants = graph.constants
        self._bundles: dict[str, Bundle] = {}
        self._cells = 0
        self.kinds: list[str] = []  # of each raw column
        self.vocabularies: dict[int, list[tuple[tuple, bool]]] = {}  # and whether others fail
        self.without_nan: set[int] = set()
        for name, kind, shape, _ in graph.inputs:
            first, count = len(self.kinds), math.prod(shape)
            _check_width(first + count)
            rounding = (Scaling(size=4),) * (kind == "float32")
            strands = (Strand(first + column, rounding) for column in range(count))
            self._bundles[name] = _bundle(strands, shape, kind)
            self.kinds += [kind] * count

    def follow(self, operator: Operator) -> None:
        if operator.name not in _STEPS:
            raise operator.refusal("stands in front of the trees")
        self._bundles[operator.outputs[0]] = made = _STEPS[operator.name](self, operator)
        depth = max((len(strand.scalings) for strand in made.strands.flat), default=0)
        self._cells += made.strands.size * max(depth, 1)
        if self._cells > MAX_CELLS:
            raise LimitExceeded(
                f"got ONNX operators that compute over {MAX_CELLS:,} numbers for one row; "
                "expected fewer in front of the trees"
            )

    def bundle(self, operator: Operator, position: int = 0) -> Bundle:
        if operator.inputs[position] not in self._bundles:
            raise operator.refusal("takes something else in place of the rows")
        return self._bundles[operator.inputs[position]]

    def numbers(self, operator: Operator) -> Bundle:
        """The first input as floats. C++ makes a float32 of an integer that meets one."""
        bundle = self.bundle(operator)
        if bundle.kind == "string" or any(strand.truncated for strand in bundle.strands.flat):
            raise operator.refusal("computes with text, or with numbers that were cast to integers")
        return bundle if bundle.kind in FLOAT_SIZES else _rounded(bundle, "float32")

    def _constant(self, operator: Operator, position: int = 1) -> np.ndarray:
        if operator.inputs[position] not in self._constants:
            raise operator.refusal("combines columns, where a constant is expected")
        return self._constants[operator.inputs[position]]

    def _cast(self, operator: Operator) -> Bundle:
        bundle, kind = self.bundle(operator), kind_of(operator.attributes["to"], "Cast")
        if kind == bundle.kind:
            return bundle
        if "string" in (kind, bundle.kind):
            raise operator.refusal("converts between text and numbers")
        if kind == "int64":
            return bundle.changed(lambda strand: replace(strand, truncated=True), kind=kind)
        return _rounded(bundle, kind)

    def _concat(self, operator: Operator) -> Bundle:
        parts = [self.bundle(operator, position) for position in range(len(operator.inputs))]
        if len({part.kind for part in parts}) > 1:
            raise operator.refusal("joins tensors of different types")
        _check_width(sum(part.strands.size for part in parts))
        axis = _axis(operator, operator.attributes["axis"], parts[0])
        return Bundle(np.concatenate([part.strands for part in parts], axis), parts[0].kind)

    def _gather(self, operator: Operator) -> Bundle:
        bundle, indices = self.bundle(operator), self._constant(operator)
        if operator.name == "Gather":
            axis = _axis(operator, operator.attributes.get("axis", 0), bundle)
        else:
            axis, indices = _axis(operator, -1, bundle), indices.ravel()
            if (indices < 0).any():
                raise operator.refusal("has a negative index")
        _check_width(bundle.strands.size // bundle.strands.shape[axis] * indices.size)
        return Bundle(np.asarray(bundle.strands.take(indices, axis), object), bundle.kind)

    def _reshape(self, operator: Operator) -> Bundle:
        bundle = self.bundle(operator)
        if operator.name == "Flatten":
            shape = [0 if operator.attributes.get("axis", 1) == 1 else 1, -1]
        else:
            shape = self._constant(operator).tolist()
        keeps_rows = shape[0] == 0 or (
            shape[0] == -1 and math.prod(shape[1:]) == bundle.strands.size
        )
        if not keeps_rows:
            raise operator.refusal("does not keep one row for each input row")
        return Bundle(bundle.strands.reshape(shape[1:]), bundle.kind)

    def _arithmetic(self, operator: Operator) -> Bundle:
        bundle, terms = self._floats(operator), self._constant(operator)
        _check_terms(operator, terms, positive=operator.name in ("Mul", "Div"))
        fixed: dict[str, Any] = {"size": FLOAT_SIZES[bundle.kind]}
        name = _TERMS[operator.name]
        return bundle.changed(lambda s, term: s.scaled(Scaling(**fixed | {name: term})), terms)

    def _scaler(self, operator: Operator) -> Bundle:
        bundle = self._table(operator)
        offset, scale = operator.attributes["offset"], operator.attributes["scale"]
        _check_terms(operator, offset, positive=False)
        _check_terms(operator, scale, positive=True)
        size = FLOAT_SIZES[bundle.kind]
        scaled = bundle.changed(
            lambda s, centre, factor: s.scaled(Scaling(centre=centre, factor=factor, size=size)),
            offset,
            scale,
        )
        return _rounded(scaled, "float32")

    def _clip(self, operator: Operator) -> Bundle:
        bundle = self._floats(operator)
        ends = [operator.attributes.get("min", -np.inf), operator.attributes.get("max", np.inf)]
        for position, name in enumerate(operator.inputs[1:]):
            ends[position] = (
                self._constant(operator, position + 1).item() if name else ends[position]
            )
        if not ends[0] <= ends[1]:
            raise operator.refusal(f"has the bounds {ends}")
        # The specification leaves open what becomes of NaN.
        self.without_nan.update(s.source for s in bundle.strands.flat if math.isnan(s.fill[1]))
        scaling = Scaling(low=ends[0], high=ends[1], size=FLOAT_SIZES[bundle.kind])
        return bundle.changed(lambda strand: strand.scaled(scaling))

    def _imputer(self, operator: Operator) -> Bundle:
        if not math.isnan(sentinel := operator.attributes.get("replaced_value_float", 0.0)):
            raise operator.refusal(f"replaces {sentinel}, and not NaN")

        def filled(strand: Strand, value: float) -> Strand:
            is_open = math.isnan(strand.fill[1])
            return replace(strand, fill=(len(strand.scalings), value)) if is_open else strand

        return self._table(operator).changed(filled, operator.attributes["imputed_value_floats"])

    def _one_hot(self, operator: Operator) -> Bundle:
        bundle, attributes = self.bundle(operator), operator.attributes
        keys = attributes["cats_strings" if bundle.kind == "string" else "cats_int64s"].tolist()
        _check_width(bundle.strands.size * len(keys))
        self._note_encoder(operator, bundle, keys, is_strict=not attributes.get("zeros", 1))
        strands = (_encoded(s, {key: 1.0}, 0.0) for s in bundle.strands.flat for key in keys)
        return _bundle(strands, (*bundle.strands.shape, len(keys)), "float32")

    def _label_encoder(self, operator: Operator) -> Bundle:
        bundle, attributes = self.bundle(operator), operator.attributes
        name = {"string": "keys_strings", "int64": "keys_int64s"}.get(bundle.kind, "keys_floats")
        keys, is_whole = attributes[name].tolist(), "values_int64s" in attributes
        values = attributes["values_int64s" if is_whole else "values_floats"]
        default = (
            attributes.get("default_int64", -1) if is_whole else attributes.get("default_float", 0)
        )
        if not (np.abs([*values, default]) < WHOLE_FLOAT32).all():
            raise operator.refusal("gives NaN or a huge number")
        self._note_encoder(operator, bundle, keys, is_strict=False)
        lookup = dict(zip(keys, values.tolist(), strict=True))
        kind = "int64" if is_whole else "float32"
        return bundle.changed(lambda strand: _encoded(strand, lookup, default), kind=kind)

    def _note_encoder(self, op: Operator, bundle: Bundle, keys: list, is_strict: bool) -> None:
        if len(set(keys)) < len(keys):
            raise op.refusal("lists a category twice")
        for strand in bundle.strands.flat:
            if not strand.is_raw:
                raise op.refusal("comes after a scaler or another encoder")
            vocabulary = tuple(keys) if bundle.kind == "string" else codes(op, strand, keys)
            self.vocabularies.setdefault(strand.source, []).append((vocabulary, is_strict))
            if strand.fill[1] not in keys:  # NaN has no integer, and a fraction is no category
                self.without_nan.add(strand.source)

    def _floats(self, operator: Operator) -> Bundle:
        if self.bundle(operator).kind not in FLOAT_SIZES:
            raise operator.refusal("computes with integers or text")
        return self.numbers(operator)

    def _table(self, operator: Operator) -> Bundle:
        if (bundle := self.numbers(operator)).strands.ndim != 1:
            raise operator.refusal("takes a tensor that is not a table")
        return bundle


_STEPS: dict[str, Callable[[Preprocessing, Operator], Bundle]] = {
    **dict.fromkeys(_TERMS, Preprocessing._arithmetic),
    **dict.fromkeys(["ArrayFeatureExtractor", "Gather"], Preprocessing._gather),
    **dict.fromkeys(["Flatten", "Reshape"], Preprocessing._reshape),
    "Cast": Preprocessing._cast,
    "Clip": Preprocessing._clip,
    "Concat": Preprocessing._concat,
    "Identity": Preprocessing.bundle,
    "Imputer": Preprocessing._imputer,
    "LabelEncoder": Preprocessing._label_encoder,
    "OneHotEncoder": Preprocessing._one_hot,
    "Scaler": Preprocessing._scaler,
}


def codes(operator: Operator, strand: Strand, keys: Iterable[float]) -> tuple[int, ...]:
    """Numbers as categories, which no cast on the way may confuse with other whole numbers."""
    limit = WHOLE_FLOAT32 if any(s.size == 4 for s in strand.scalings) else 2**53
    for key in keys:
        if not (abs(key) < limit and key == int(key)):
            raise operator.refusal(f"has the category {key}, and not a whole number below {limit}")
    return tuple(map(int, keys))


def _bundle(strands: Iterable[Strand], shape: tuple[int, ...], kind: str) -> Bundle:
    return Bundle(np.fromiter(strands, object).reshape(shape), kind)


def _rounded(bundle: Bundle, kind: str) -> Bundle:
    if kind in (bundle.kind, "float64"):
        return bundle._replace(kind=kind)
    return bundle.changed(lambda strand: strand.scaled(Scaling(size=4)), kind=kind)


def _encoded(strand: Strand, lookup: dict, default: float) -> Strand:
    return Strand(strand.source, (), lookup, default, (0, lookup.get(strand.fill[1], default)))


def _axis(operator: Operator, axis: int, bundle: Bundle) -> int:
    if not (axis := axis % (bundle.strands.ndim + 1)):
        raise operator.refusal("works across rows")
    return axis - 1


def _check_terms(operator: Operator, terms: Any, positive: bool) -> None:
    if not np.isfinite(terms).all() or (positive and (terms <= 0).any()):
        raise operator.refusal("has a term that is not finite, or a factor that is not positive")


def _check_width(count: int) -> None:
    if count > MAX_COLUMNS:
        raise LimitExceeded(
            f"got an ONNX tensor of {count:,} columns; the limit is {MAX_COLUMNS:,}"
        )
