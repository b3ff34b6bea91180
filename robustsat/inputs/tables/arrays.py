"""Formats that hold numbers as numbers: Parquet, NumPy's .npy and LIBSVM."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from robustsat.errors import InputError, LimitExceeded
from robustsat.inputs.reading import Reading
from robustsat.inputs.tables.source import (
    Column,
    Expected,
    Source,
    as_texts,
    open_file,
    rows_per_block,
)
from robustsat.spec.dtypes import FLOAT64, OBJECT, PLAIN_NAMES, type_name

MAX_LIBSVM_FEATURES = 100_000


def open_parquet(path: Path, expected: Expected, reading: Reading) -> Source:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    from robustsat.inputs.tables.texts import Texts

    with path.open("rb") as file:
        schema = ParquetFile(file).schema_arrow
    plain = {pa.from_numpy_dtype(np.dtype(name)): name for name in PLAIN_NAMES}
    texts = pa.string(), pa.large_string(), pa.string_view(), pa.binary()
    floats = pa.float32(), pa.float64()  # whose nulls become NaN

    def cells(column: pa.Array, name: str) -> Column:
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if pa.types.is_nested(column.type):
            raise InputError(f"column {name} holds {column.type}; expected one value in each cell")
        if column.type in texts:
            return Texts(column)
        if column.type in floats or (column.type in plain and not column.null_count):
            return column.to_numpy(zero_copy_only=False)
        return np.array(column.to_pylist(), object)

    def blocks(positions: list[int]) -> Iterator[Sequence[Column]]:
        wanted = [schema.field(position).name for position in positions]
        distinct = list(dict.fromkeys(wanted))
        with path.open("rb") as file:
            table = ParquetFile(file, pre_buffer=False, buffer_size=2**16)
            for batch in table.iter_batches(rows_per_block(len(wanted)), columns=distinct):
                yield [cells(batch.column(name), name) for name in wanted]

    names = ["" if name.startswith("__index_level_") else name for name in schema.names]  # pandas'
    dtype = tuple(plain.get(kind, OBJECT) for kind in schema.types)
    return Source(names, len(names), blocks, dtype=dtype)


def open_npy(path: Path, expected: Expected, reading: Reading) -> Source:
    def mapped() -> np.ndarray:
        return np.lib.format.open_memmap(path, mode="r")  # which never unpickles

    shape, fields = mapped().shape, mapped().dtype.names
    if len(shape) != (1 if fields else 2) or any(mapped()[name].ndim > 1 for name in fields or ()):
        raise InputError(f"has the shape {shape}; expected rows and columns of single values")
    width = len(fields) if fields else shape[1]

    def blocks(positions: list[int]) -> Iterator[Sequence[Column]]:
        for start in range(0, shape[0], step := rows_per_block(width)):
            block = np.array(mapped()[start : start + step])  # mapped anew, so its pages are freed
            columns = (block[fields[p]] if fields else block[:, p] for p in positions)
            yield [as_texts(c.tolist()) if c.dtype.kind == "U" else c for c in columns]

    if fields:
        dtype = tuple(type_name(mapped()[name].dtype) for name in fields)
        return Source(list(fields), width, blocks, dtype=dtype)
    return Source(None, width, blocks, dtype=type_name(mapped().dtype))


def open_libsvm(path: Path, expected: Expected, reading: Reading) -> Source:
    """The label comes first, then the features in order."""
    indices: set[int] = set()
    rows = entries = 0
    for matrix, _ in _sparse_blocks(path):
        indices.update(np.unique(matrix.indices).tolist())
        rows, entries = rows + matrix.shape[0], entries + matrix.nnz
    first = _first_index(indices, expected.features, reading.first_index)
    features = expected.features or max(indices, default=0) + 1 - first
    if features > MAX_LIBSVM_FEATURES:
        raise LimitExceeded(f"has {features:,} features; the limit is {MAX_LIBSVM_FEATURES:,}")
    if stray := [index for index in indices if not first <= index < first + features]:
        raise InputError(f"has the index {min(stray)}; expected {first} to {first + features - 1}")
    if reading.absent is None and expected.absent_is_ambiguous and entries < rows * features:
        raise InputError(
            "leaves entries out, which XGBoost reads as missing and other programs as 0; "
            "say --absent missing or --absent zero"
        )
    absent = np.nan if reading.absent == "missing" else 0.0

    def blocks(positions: list[int]) -> Iterator[Sequence[Column]]:
        for matrix, labels in _sparse_blocks(path):
            for start in range(0, len(labels), step := rows_per_block(features)):
                present = matrix[start : start + step].tocoo()
                block = np.full((1 + features, present.shape[0]), absent)
                block[0] = labels[start : start + step]
                block[1 - first + present.col, present.row] = present.data
                yield [block[position] for position in positions]

    return Source(None, 1 + features, blocks, label=0, dtype=FLOAT64)


def _first_index(indices: set[int], features: int | None, stated: int | None) -> int:
    if stated is not None:
        return stated
    if 0 in indices or not indices:
        return 0
    if features is None or max(indices) >= features:
        return 1
    raise InputError(
        f"uses neither the index 0 nor {features}, so its features could be numbered from either; "
        "say --first-index 0 or --first-index 1"
    )


def _sparse_blocks(path: Path) -> Iterator[tuple[Any, np.ndarray]]:
    from sklearn.datasets import load_svmlight_file

    def parse(lines: list[bytes]) -> tuple[Any, np.ndarray]:
        text = b"".join(lines).removeprefix(b"\xef\xbb\xbf")
        return load_svmlight_file(io.BytesIO(text), zero_based=True)

    line = 1
    with open_file(path, "rb") as file:
        while lines := file.readlines(2**22):
            try:
                block = parse(lines)
            except (ValueError, OverflowError):
                for offset, text in enumerate(lines):
                    try:
                        parse([text])
                    except (ValueError, OverflowError) as error:
                        raise InputError(f"line {line + offset} is not LIBSVM: {error}") from error
                raise
            yield block
            line += len(lines)
