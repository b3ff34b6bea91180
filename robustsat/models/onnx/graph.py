"""The operators of an ONNX graph, with all that we do not know refused."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from robustsat.errors import InputError, LimitExceeded, UnsupportedModel, abbreviate, require

onnx = require("onnx", "onnx")

ML = "ai.onnx.ml"
MAX_BATCH_CELLS = 10_000_000  # in an input that fixes its number of rows
_LAST_ML_OPSET = 5
_SPLITS = "nodes_featureids nodes_modes nodes_truenodeids nodes_falsenodeids nodes_hitrates "
_SPLITS += "nodes_missing_value_tracks_true post_transform"
_NODES = f"{_SPLITS} nodes_treeids nodes_nodeids nodes_values base_values"
_LABELS = "classlabels_int64s classlabels_strings"
_ATTRIBUTES = {
    **dict.fromkeys([("", n) for n in ("Add", "Div", "Identity", "Mul", "Reshape", "Sub")], ""),
    ("", "Cast"): "to saturate round_mode",  # the last two concern 8-bit floats only
    ("", "Clip"): "min max",
    ("", "Concat"): "axis",
    ("", "Constant"): "value",
    ("", "Flatten"): "axis",
    ("", "Gather"): "axis",
    (ML, "ArrayFeatureExtractor"): "",
    (ML, "Imputer"): "imputed_value_floats replaced_value_float",
    (ML, "LabelEncoder"): "keys_strings keys_int64s keys_floats values_int64s values_floats "
    "default_int64 default_float",
    (ML, "OneHotEncoder"): "cats_int64s cats_strings zeros",
    (ML, "Scaler"): "offset scale",
    (ML, "ZipMap"): _LABELS,
    (ML, "TreeEnsembleClassifier"): f"{_NODES} {_LABELS} class_treeids class_nodeids class_ids "
    "class_weights",
    (ML, "TreeEnsembleRegressor"): f"{_NODES} target_treeids target_nodeids target_ids "
    "target_weights n_targets aggregate_function",
    (ML, "TreeEnsemble"): f"{_SPLITS} nodes_splits nodes_trueleafs nodes_falseleafs tree_roots "
    "leaf_targetids leaf_weights membership_values n_targets aggregate_function",
}
_AS_TENSOR = ("nodes_values", "nodes_hitrates", "base_values", "class_weights", "target_weights")
_KINDS = {1: "float32", 7: "int64", 8: "string", 11: "float64"}
_ADVICE = "load the model that it was exported from, or export it without that step"


class Operator(NamedTuple):
    name: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]  # lists and tensors as arrays, and text decoded

    def refusal(self, reason: str) -> UnsupportedModel:
        return refusal(f"its {self.name} {reason}")


class GraphInput(NamedTuple):
    name: str
    kind: str
    shape: tuple[int, ...]  # of one row
    batch: int  # the number of rows that it insists on, or 0


class OnnxGraph(NamedTuple):
    inputs: list[GraphInput]
    constants: dict[str, np.ndarray]
    operators: list[Operator]  # each after those that feed it
    outputs: list[str]


def refusal(reason: str) -> UnsupportedModel:
    return UnsupportedModel(f"cannot verify this ONNX model: {reason}; {_ADVICE}")


def parse(contents: bytes) -> OnnxGraph:
    """Nothing but `contents` is read."""
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_model_from_string(contents)
    except DecodeError as error:
        raise InputError(f"got an ONNX model that is malformed or cut short: {error}") from error
    graph = model.graph
    if not model.opset_import:
        raise InputError("got an ONNX model that is empty or cut short; expected its opset_import")
    if model.functions or graph.sparse_initializer:
        raise refusal("it has local functions or sparse initializers")
    if (opset := max(o.version * (o.domain == ML) for o in model.opset_import)) > _LAST_ML_OPSET:
        raise refusal(f"it uses opset {opset} of {ML}, and the last one known is {_LAST_ML_OPSET}")
    if unknown := [node for node in graph.node if _key(node) not in _ATTRIBUTES]:
        names = dict.fromkeys(".".join(filter(None, _key(node))) for node in unknown)
        raise refusal(f"it has the unsupported operators {abbreviate(names):.200}")
    constants = {tensor.name: _array(tensor) for tensor in graph.initializer}
    operators = list(map(_operator, graph.node))
    constants |= {o.outputs[0]: o.attributes["value"] for o in operators if o.name == "Constant"}
    inputs = [_input(each) for each in graph.input if each.name not in constants]
    operators = [each for each in operators if each.name != "Constant"]
    return OnnxGraph(inputs, constants, operators, [each.name for each in graph.output])


def kind_of(code: int, owner: str) -> str:
    if code not in _KINDS:
        name = onnx.TensorProto.DataType.Name(code)
        raise refusal(f"its {owner} has the type {name}, and not FLOAT, DOUBLE, INT64 or STRING")
    return _KINDS[code]


def _key(node: Any) -> tuple[str, str]:
    return "" if node.domain == "ai.onnx" else node.domain, node.op_type


def _operator(node: Any) -> Operator:
    known, attributes = _ATTRIBUTES[_key(node)].split(), {}
    for attribute in node.attribute:
        stem = attribute.name.removesuffix("_as_tensor")
        name = stem if stem in _AS_TENSOR else attribute.name
        if name not in known or name in attributes:
            raise refusal(f"its {node.op_type} has the unsupported attribute {name!r:.60}")
        attributes[name] = _value(onnx.helper.get_attribute_value(attribute))
    return Operator(node.op_type, list(node.input), list(node.output), attributes)


def _value(value: Any) -> Any:
    if isinstance(value, onnx.TensorProto):
        return _array(value)
    if isinstance(value, list):
        is_text = bool(value) and isinstance(value[0], bytes)
        return np.array([each.decode() for each in value], object) if is_text else np.array(value)
    return value.decode() if isinstance(value, bytes) else value


def _array(tensor: Any) -> np.ndarray:
    if tensor.data_location == onnx.TensorProto.EXTERNAL or tensor.external_data:
        raise UnsupportedModel(
            f"cannot verify this ONNX model: its tensor {tensor.name!r:.60} is in an external "
            "data file, which is never read; pass onnx.load(path), or save it as one file"
        )
    return onnx.numpy_helper.to_array(tensor)


def _input(value: Any) -> GraphInput:
    tensor, owner = value.type.tensor_type, f"input {value.name!r:.60}"
    sizes = [dimension.dim_value for dimension in tensor.shape.dim]
    if len(sizes) not in (1, 2) or min(sizes[1:], default=1) < 1:
        raise UnsupportedModel(
            f"cannot verify this ONNX model: its {owner} is not a table of a stated width; "
            "export it with a shape such as [None, 4]"
        )
    if sizes[0] > 1 and math.prod(sizes) > MAX_BATCH_CELLS:
        raise LimitExceeded(
            f"got the shape {sizes} for the ONNX {owner}; the limit is {MAX_BATCH_CELLS:,} "
            "numbers: export it with None for the number of rows"
        )
    kind = kind_of(tensor.elem_type, owner)
    return GraphInput(value.name, kind, tuple(sizes[1:]), max(sizes[0], 0))
