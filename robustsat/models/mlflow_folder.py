"""An MLflow folder: the model file inside, and what its manifest says about serving it."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, NamedTuple

from robustsat.concepts import Concept
from robustsat.errors import InputError, UnsupportedModel, abbreviate, require
from robustsat.files import PathLike, read_bytes
from robustsat.models.ensemble import Ensemble
from robustsat.models.mlflow_signature import with_signature

MANIFEST = "MLmodel"
MAX_MANIFEST_BYTES = 2**24
MAX_ALIASES = 16  # each can double what a manifest holds
_FILE_KEYS = {
    "sklearn": "pickled_model",  # also where it is a skops file
    **dict.fromkeys(["xgboost", "lightgbm", "catboost", "onnx"], "data"),
}
_BOOSTER = "xgboost.core.Booster"


def model_files(path: PathLike) -> list[Path]:
    """The files that define the model: `path` itself, unless it is a folder or its manifest."""
    return [folder.manifest, folder.file] if (folder := MlflowFolder.at(path)) else [Path(path)]


class MlflowFolder(NamedTuple):
    manifest: Path
    flavor: str
    entries: dict[str, Any]  # of that flavor
    signature: Any

    @classmethod
    def at(cls, path: PathLike) -> MlflowFolder | None:
        """None unless `path` is a folder or its manifest."""
        folder = Path(path).parent if Path(path).name == MANIFEST else Path(path)
        if not folder.is_dir():
            return None
        if not (manifest := folder / MANIFEST).is_file():
            raise InputError(
                f"got the folder {folder}; expected a file, or a folder with {MANIFEST}"
            )
        flavors, signature = _read_manifest(manifest)
        # A Python wrapper beside a library's flavor is what gets served, and may do anything.
        served = flavors.get("python_function", {})
        loader = served.get("loader_module")
        known = [f for f in _FILE_KEYS if f in flavors and loader in (None, f"mlflow.{f}")]
        if not known:
            raise UnsupportedModel(
                f"{folder} holds an MLflow model of {abbreviate(flavors):.200}, served by "
                f"{loader!r:.80}; expected one of {abbreviate(_FILE_KEYS)}: "
                "pass the tree model itself"
            )
        name = flavors[known[0]].get(_FILE_KEYS[known[0]])
        if name not in [each.name for each in folder.iterdir() if each.is_file()]:
            raise InputError(f"{manifest} names {name!r:.80}; expected a file beside it")
        if (other := served.get("data", served.get("model_path", name))) != name:
            raise InputError(f"{manifest} serves {other!r:.80}; expected its model, {name!r}")
        return cls(manifest, known[0], flavors[known[0]], signature)

    @property
    def file(self) -> Path:
        return self.manifest.parent / self.entries[_FILE_KEYS[self.flavor]]

    @property
    def by_wrapper(self) -> bool:
        """Whether XGBoost's file is loaded into a wrapper, which stops at the best iteration."""
        return self.entries.get("model_class", _BOOSTER) != _BOOSTER

    def served(self, model: Concept | Ensemble) -> Ensemble:
        """The model in `file`, as MLflow's `predict` runs it."""
        if not isinstance(model, Ensemble):
            raise InputError(f"got a concept; expected a model of {self.flavor}")
        signature = self.signature or {}
        if reason := self._unknown_setting(json.loads(signature.get("params") or "[]")):
            raise UnsupportedModel(
                f"cannot verify the served model: {reason}; "
                f"pass {self.file.name} for the model without it"
            )
        inputs = json.loads(signature.get("inputs") or "null")
        return model if inputs is None else with_signature(model, inputs)

    def _unknown_setting(self, params: list[dict[str, Any]]) -> str | None:
        entries, kind = self.entries, str(self.entries.get("model_class", _BOOSTER))
        if self.flavor == "xgboost" and not kind.startswith(("xgboost.sklearn.", _BOOSTER)):
            return f"its model_class {kind!r:.80} may predict in its own way"
        if self.flavor == "xgboost" and params:  # the other flavors ignore them
            names = abbreviate(param["name"] for param in params)
            return f"its signature passes the params {names:.200} to predict"
        if entries.get("save_format", "cbm") != "cbm":
            return "its save_format is not cbm, and CatBoost alters other formats as it reads them"
        if (entries.get("onnx_session_options") or {}).get("extra_session_config"):
            return "its extra_session_config may change how onnxruntime rounds"
        return None


def _read_manifest(manifest: Path) -> tuple[dict[str, dict[str, Any]], Any]:
    """Its flavors and its signature."""
    yaml, contents = require("yaml", "mlflow"), read_bytes(manifest, MAX_MANIFEST_BYTES)
    try:
        if sum(isinstance(token, yaml.AliasToken) for token in yaml.scan(contents)) > MAX_ALIASES:
            raise ValueError(f"it has more than {MAX_ALIASES} aliases")
        document = yaml.safe_load(contents)
        flavors = {name: dict(entries) for name, entries in document["flavors"].items()}
    except (
        yaml.YAMLError, AttributeError, LookupError, RecursionError, TypeError, ValueError
    ) as error:  # fmt: skip
        raise InputError(f"{manifest} is not an MLflow manifest: {error!r:.200}") from error
    return flavors, document.get("signature")
