"""An ONNX model as an `Ensemble` on its raw inputs."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from robustsat.arrays import Floats
from robustsat.errors import Error, InputError
from robustsat.models.build import build_concatenated, lone_leaves
from robustsat.models.ensemble import Ensemble
from robustsat.models.live import LiveModel
from robustsat.models.onnx.branches import check_rebuilding, read_branches, unfold
from robustsat.models.onnx.graph import OnnxGraph, Operator, kind_of, onnx, parse, refusal
from robustsat.models.onnx.scores import Leaves
from robustsat.models.onnx.splits import RawSplits
from robustsat.models.onnx.strands import Preprocessing
from robustsat.models.origin import unsupported
from robustsat.models.probe import probe
from robustsat.models.trees import join_trees

_WIDENING = ("float32", "float64", 0)  # the one cast that may follow a regressor


class _Result(NamedTuple):
    """An output of the trees, under the name that a later operator gives it."""

    position: int  # a classifier's labels are its first output, and its scores the second
    kind: str
    keys: list | None = None  # those of a ZipMap


def read(model: Any) -> Ensemble:
    if not isinstance(model, onnx.ModelProto):
        raise unsupported(
            model, "it does not give its graph away; expected the .onnx file's path or a ModelProto"
        )
    return ensemble_from_onnx(model.SerializeToString())


def ensemble_from_onnx(contents: bytes) -> Ensemble:
    try:
        graph = parse(contents)
        model, outputs = _read_graph(graph)
    except Error:
        raise
    except KeyError as error:
        raise InputError(f"got an ONNX operator that lacks {error!s:.80}") from error
    except (AttributeError, ArithmeticError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"got a malformed ONNX model: {error!s:.200}") from error
    if not find_spec("onnxruntime"):
        return model
    from robustsat.models.onnx.runtime import OnnxRunner

    runner = OnnxRunner(contents, graph.inputs)
    live = LiveModel(partial(runner.run, outputs[0][0]))
    if 1 in outputs:
        live = replace(live, probabilities=partial(runner.probabilities, *outputs[1]))
    return probe(replace(model, live=live))


def _read_graph(graph: OnnxGraph) -> tuple[Ensemble, dict[int, tuple[str, list | None]]]:
    """The model, and for each result of its trees the graph's output and its keys."""
    ensembles = [each for each in graph.operators if each.name.startswith("TreeEnsemble")]
    if len(ensembles) != 1:
        raise refusal(f"it has {len(ensembles)} tree ensembles, and not one")
    front, trees = Preprocessing(graph), ensembles[0]
    names = [*graph.constants, *(each.name for each in graph.inputs)]
    names += [name for operator in graph.operators for name in operator.outputs]
    if len(set(names)) < len(names):
        raise InputError("got two ONNX tensors of one name; expected each once")
    results: dict[str, _Result] = {}
    for operator in graph.operators:
        if operator is trees:
            model, results = _read_trees(operator, front)
        elif results.keys().isdisjoint(operator.inputs):
            front.follow(operator)
        else:
            results[operator.outputs[0]] = _passed_on(operator, results)
    given = [(name, results[name]) for name in reversed(graph.outputs) if name in results]
    outputs = {result.position: (name, result.keys) for name, result in given}
    if 0 not in outputs:
        raise refusal("none of its outputs is the prediction of its trees")
    if len(graph.inputs) == len(model.columns) > 1:
        labels = tuple(each.name for each in graph.inputs)
        underscored = not any(" " in label for label in labels)
        model = replace(
            model, columns=replace(model.columns, names=labels, underscored=underscored)
        )
    return model if 1 in outputs else replace(model, probability=None), outputs


def _read_trees(operator: Operator, front: Preprocessing) -> tuple[Ensemble, dict[str, _Result]]:
    rows = front.numbers(operator)
    if rows.strands.ndim != 1:
        raise operator.refusal("takes a tensor that is not a table")
    branches, weights = read_branches(operator, rows.kind)
    unfolded = unfold(branches)
    check_rebuilding(operator, branches, weights, unfolded.origin)
    scoring = Leaves(operator, branches, weights, unfolded).scoring()
    splits = RawSplits(operator, front, branches)
    nodes = splits.nodes(unfolded, scoring.values)
    trees, values = build_concatenated(nodes, unfolded.sizes, len(splits.columns))
    count = len(scoring.classes) if scoring.classes is not None and len(scoring.classes) > 2 else 1
    model = Ensemble(
        trees, values, scoring.output, np.zeros(count, rows.kind), scoring.rule, splits.columns,
        scoring.classes, f"ONNX {operator.name}", probability=scoring.probability,
        has_score=scoring.classes is None or scoring.probability is not None,
    )  # fmt: skip
    if model.classes is None:
        kinds = [rows.kind if operator.name == "TreeEnsemble" else "float32"]
    else:
        kinds = ["int64" if model.classes.dtype.kind == "i" else "string", "float32"]
    results = {name: _Result(k, kinds[k]) for k, name in enumerate(operator.outputs)}
    return model if scoring.last is None else _ending_with(model, scoring.last), results


def _ending_with(model: Ensemble, last: Floats) -> Ensemble:
    """Trees of one leaf add the base after all the others."""
    leaves = last.reshape(-1, model.values.shape[1])
    trees, values = build_concatenated(lone_leaves(leaves), np.ones(len(leaves), int), 0)
    return replace(
        model,
        trees=join_trees(model.trees, trees),
        values=np.vstack([model.values, values]),
        output=np.r_[model.output, np.arange(len(leaves))].astype(np.int32),
    )


def _passed_on(operator: Operator, results: dict[str, _Result]) -> _Result:
    """After the trees, an operator may change no value."""
    if (result := results.get(operator.inputs[0])) and result.keys is None:
        if operator.name == "Identity" or (operator.name == "Reshape" and result.position == 0):
            return result
        if operator.name == "ZipMap" and result.position == 1:
            return result._replace(keys=max(operator.attributes.values(), key=len).tolist())
        if operator.name == "Cast":
            kind = kind_of(operator.attributes["to"], "Cast")
            if kind == result.kind or (result.kind, kind, result.position) == _WIDENING:
                return result._replace(kind=kind)
    elif result and operator.name == "Identity":
        return result
    raise operator.refusal("changes what the trees give")
