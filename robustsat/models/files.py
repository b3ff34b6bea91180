"""Models in files, recognised by their contents."""

from __future__ import annotations

import codecs
import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from robustsat.concepts import Concept, concept_from_document
from robustsat.errors import Error, InputError, LimitExceeded, UnsupportedModel, require
from robustsat.files import PathLike, read_bytes
from robustsat.models.booster_file import booster_from_document
from robustsat.models.boosters import ubjson
from robustsat.models.boosters.catboost_format import ensemble_from_json
from robustsat.models.boosters.lightgbm_format import ensemble_from_text
from robustsat.models.boosters.xgboost_dump import ensemble_from_dump, refuse_groot_trees
from robustsat.models.boosters.xgboost_format import ensemble_from_file
from robustsat.models.ensemble import Ensemble
from robustsat.models.groot_file import ensemble_from_document
from robustsat.models.mlflow_folder import MlflowFolder
from robustsat.models.objects import load_object
from robustsat.models.skops_file import load_skops

_DUMP_OPTIONS = ("base_margin", "objective", "n_features", "feature_names", "float_columns")
_OPTIONS = ("missing", *_DUMP_OPTIONS)
_FORMATS = (
    "XGBoost JSON or UBJ, LightGBM text, CatBoost JSON or CBM, ONNX, skops, pickle or "
    "robustsat's JSON"
)
_ZIP, _UBJSON = b"PK", b"{L"
# A pickle, bare or in one of joblib's compressions: zlib, gzip, bz2, xz, lzma and lz4.
_PICKLE = re.compile(
    rb"\x80[\x02-\x05]|c[\w.]+\n\w+\n|x[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ|\]\0|\x04\"M\x18"
)
# ONNX starts with its IR version, and then some field with a low number.
_ONNX = re.compile(rb"\x08[\x03-\x20][\x12\x1a\x22\x28\x32\x3a\x42]")
_UNREAD = {
    rb"binf|CONFIG-offset:|.{100,300}\0\0\0(gbtree|dart|gblinear)": "XGBoost's old binary format: "
    "load it with XGBoost before 3.1, and save it again as .json or .ubj",
    rb"booster\[": "XGBoost's text dump: use save_model, or dump it as JSON",
    rb"(\xef\xbb\xbf)?\s*(<.*)?<(\w+:)?PMML": "PMML, whose rounding is left to each evaluator: "
    "pass the model that it was exported from, or export that to ONNX",
}


def load_file(path: PathLike, allow_pickle: bool = False, **options: Any) -> Concept | Ensemble:
    """The model in a file. The other options state what XGBoost omits: see `ensemble_from_dump`."""
    if unknown := [name for name in options if name not in _OPTIONS]:
        raise InputError(f"got the option {unknown[0]!r}; expected one of {_OPTIONS}")
    options = {name: value for name, value in options.items() if value is not None}
    if (folder := MlflowFolder.at(path)) is None:
        return _read_file(path, allow_pickle, options)
    model = _read_file(folder.file, allow_pickle, options, folder.by_wrapper)
    with _blaming(folder.manifest):
        return folder.served(model)


def _read_file(
    path: PathLike, allow_pickle: bool, options: dict[str, Any], by_wrapper: bool | None = None
) -> Concept | Ensemble:
    contents = read_bytes(path)
    with _blaming(path):
        if contents.startswith(_ZIP) or _PICKLE.match(contents):
            _refuse_options(options)
            is_skops = contents.startswith(_ZIP)
            return _convert(load_skops(contents) if is_skops else _unpickle(contents, allow_pickle))
        if _ONNX.match(contents):
            from robustsat.models.onnx.reader import ensemble_from_onnx

            _refuse_options(options)
            return ensemble_from_onnx(contents)
        if contents.startswith(b"CBM1"):
            _refuse_options(options)
            return load_object(_read_cbm(contents))
        parsed = _parse(contents)
        if isinstance(parsed, list):
            return ensemble_from_dump(parsed, **options)
        if isinstance(parsed, dict) and "learner" in parsed:
            missing = options.pop("missing", None)
            _refuse_options(options)
            return ensemble_from_file(parsed, missing, by_wrapper)
        _refuse_options(options)
        return ensemble_from_text(parsed) if isinstance(parsed, str) else _from_document(parsed)


@contextmanager
def _blaming(path: PathLike) -> Iterator[None]:
    """Name the file in errors. The readers check values, and leave a wrong shape to fail here."""
    try:
        yield
    except Error as error:
        error.args = (f"{path}: {error}",)
        raise
    except RecursionError:
        raise LimitExceeded(f"{path} nests deeper than Python's recursion limit") from None
    except KeyError as error:
        raise InputError(f"{path} is malformed: it lacks the entry {error!s:.80}") from error
    except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"{path} is malformed or cut short: {error!s:.200}") from error


def _refuse_options(options: dict[str, Any]) -> None:
    if "missing" in options:
        raise InputError("got missing, which only XGBoost's JSON, UBJ and dump files take")
    if options:
        raise InputError(f"got {', '.join(options)}, which only an XGBoost dump takes")


def _parse(contents: bytes) -> Any:
    """A JSON or UBJSON value, or the text of a LightGBM model."""
    if contents.startswith(_UBJSON):
        return ubjson.parse(contents)
    for start, what in _UNREAD.items():
        if re.match(start, contents[:4096], re.DOTALL):
            raise UnsupportedModel(f"this is {what}")
    is_wide = contents.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding = "utf-16" if is_wide else "utf-8-sig"
    opening = contents[:1024].decode(encoding, errors="replace").lstrip()
    if opening.startswith(("{", "[")):
        parsed = json.loads(text := contents.decode(encoding))
        if isinstance(parsed, list):
            refuse_groot_trees(parsed, text)
        return parsed
    if opening.startswith(("tree\n", "tree\r")):
        return contents.decode(encoding).replace("\r\n", "\n")
    raise InputError(f"got a file that starts with {contents[:20]!r}; expected {_FORMATS}")


def _from_document(document: dict[str, Any]) -> Concept | Ensemble:
    kind = document.get("format")
    if kind == "robustsat-concept":
        return concept_from_document(document)
    if kind == "robustsat-groot":
        return ensemble_from_document(document)
    if kind == "robustsat-booster":
        return booster_from_document(document)
    if "features_info" in document:
        return ensemble_from_json(document)
    if "tree_info" in document:
        raise UnsupportedModel("this is LightGBM's JSON dump: use save_model instead")
    found = f"the keys {list(document)}" if kind is None else f"the format {kind!r}"
    raise InputError(f"got JSON with {found:.100}; expected {_FORMATS}")


def _convert(stored: Any) -> Concept | Ensemble:
    if isinstance(stored, str | os.PathLike):
        raise InputError(f"it holds a {type(stored).__name__}; expected a model")
    return load_object(stored)


def _read_cbm(contents: bytes) -> Any:
    catboost = require("catboost", "catboost")
    try:
        # Given a `blob`, CatBoost trusts the sizes in it, and reads past the end of a short file.
        return catboost.CatBoost().load_model(stream=io.BytesIO(contents))
    except catboost.CatBoostError as error:
        raise InputError(f"CatBoost cannot read it: {error!s:.200}") from error


def _unpickle(contents: bytes, allow_pickle: bool) -> Any:
    if not allow_pickle:
        raise InputError(
            "this is a pickle or joblib file, and loading one runs its code: "
            "if you trust it, pass allow_pickle=True or '--allow-pickle'"
        )
    import joblib

    try:
        return joblib.load(io.BytesIO(contents))
    except Exception as error:  # unpickling can raise anything
        raise InputError(
            f"it cannot be unpickled: {error!r:.200}; "
            "expected the libraries that saved it, at the same versions"
        ) from error
