"""A graph in onnxruntime, on one thread, as the live model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnxruntime

from robustsat.errors import UnsupportedModel
from robustsat.models.onnx.graph import GraphInput

_FATAL_ONLY = 4


class OnnxRunner:
    """Only for a graph that has been read, so that it holds nothing but known operators."""

    def __init__(self, contents: bytes, inputs: Sequence[GraphInput]) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, _FATAL_ONLY
        self._inputs, self._batch = inputs, max(each.batch for each in inputs)
        try:
            self._session = onnxruntime.InferenceSession(
                contents, options, providers=["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception as error:  # its errors share no other base
            raise _failure(error) from error

    def run(self, output: str, table: Any) -> np.ndarray:
        """A graph that fixes its number of rows gets the last ones repeated."""
        rows = table.to_numpy(object) if hasattr(table, "iloc") else np.asarray(table)
        if not self._batch:
            return self._run(output, rows)
        places = np.arange(math.ceil(len(rows) / self._batch) * self._batch)
        batches = rows.take(places.reshape(-1, self._batch), axis=0, mode="clip")
        return np.concatenate([self._run(output, batch) for batch in batches])[: len(rows)]

    def _run(self, output: str, rows: np.ndarray) -> np.ndarray:
        feed, first = {}, 0
        for name, kind, shape, _ in self._inputs:
            cells = rows[:, first : first + math.prod(shape)].reshape(len(rows), *shape)
            if kind == "string":
                feed[name] = np.frompyfunc(str, 1, 1)(cells)
            else:
                with np.errstate(over="ignore", under="ignore"):
                    feed[name] = cells.astype(np.float64).astype(kind)
            first += math.prod(shape)
        try:
            (result,) = self._session.run([output], feed)
        except Exception as error:
            raise _failure(error) from error
        return result

    def probabilities(self, output: str, labels: list | None, table: Any) -> np.ndarray:
        """`labels` are the keys of a ZipMap."""
        result = self.run(output, table)
        if labels is None:
            return result
        return np.array([[row[label] for label in labels] for row in result], np.float32)


def _failure(error: Exception) -> UnsupportedModel:
    return UnsupportedModel(f"cannot verify this ONNX model: onnxruntime says {error!s:.300}")
