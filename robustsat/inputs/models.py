"""A model's file, its target's, and what the user said about loading them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from robustsat.errors import InputError, abbreviate
from robustsat.inputs.names import Names
from robustsat.inputs.values import read_label
from robustsat.models import load
from robustsat.models.mlflow_folder import model_files
from robustsat.query import Aim, Model, aligned, shared_columns
from robustsat.spec.dtypes import RowType, by_column

_OMITTED = "missing", "base_margin", "objective", "n_features", "feature_names", "float_columns"


@dataclass(frozen=True)
class Models:
    """Loaded on first use, so that a bad output path is reported before a long load."""

    model_path: Path
    allow_pickle: bool = False
    base_margin: float | None = None
    objective: str | None = None
    n_features: int | None = None
    feature_names: str | list[str] | None = field(default=None, hash=False)  # text has commas
    float_columns: bool = False
    missing: float | None = None
    threshold: float | None = None
    target_threshold: float | None = None
    dtype: str | dict[str, str] | None = field(default=None, hash=False)
    target_path: Path | None = None

    @cached_property
    def model(self) -> Model:
        names = self.feature_names
        return load(
            self.model_path, allow_pickle=self.allow_pickle, base_margin=self.base_margin,
            objective=self.objective, n_features=self.n_features,
            feature_names=(names.split(",") if isinstance(names, str) else names) or None,
            float_columns=self.float_columns or None, missing=self.missing,
            threshold=self.threshold,
        )  # fmt: skip

    @property
    def omitted(self) -> dict[str, Any]:
        """What the model's file does not say, and the user did."""
        stated = {key: getattr(self, key) for key in _OMITTED}
        return {key: v for key, v in stated.items() if v is not None and v is not False}

    @cached_property
    def target(self) -> Model | None:
        if self.target_path:
            threshold = self.target_threshold
            return load(self.target_path, allow_pickle=self.allow_pickle, threshold=threshold)
        if self.target_threshold is not None:
            raise InputError("got --target-threshold; expected --target with it")
        return None

    def against(self, path: Path | None, threshold: float | None) -> Models:
        """With another target. The model is not loaded again."""
        other = replace(self, target_path=path, target_threshold=threshold)
        vars(other)["model"] = self.model
        return other

    def for_rows(self, found: RowType, names: list[str]) -> tuple[Model, Model | None]:
        """The model and the target, for rows of the type that was found, as --dtype amends it."""
        model, target = aligned(self.model, self.target)
        dtype = self.row_type(found, names)
        return model.for_rows(dtype), target and target.for_rows(dtype)

    def row_type(self, found: RowType, names: list[str]) -> RowType:
        columns = shared_columns(self.model, self.target)
        return columns.stated_type(_amended(found, self.dtype, names) if self.dtype else found)

    @property
    def paths(self) -> list[Path]:
        stated = filter(None, (self.model_path, self.target_path))
        return [file for path in stated for file in model_files(path)]

    def label(self, text: str | None, option: str) -> Any:
        """The class that an option spells, if it was given."""
        if text is not None and self.model.classes is None:
            raise InputError(f"got {option} for a regressor; expected a classifier")
        return None if text is None else read_label(text, self.model.classes, option)

    def aim(self, into: tuple[str, ...], attackers: tuple[str, ...] = ()) -> Aim:
        """The labels that --into and --attackers spell."""

        def labels(texts: tuple[str, ...], option: str) -> list[Any] | None:
            return [self.label(text, option) for text in texts] or None

        given = labels(into, "--into"), labels(attackers, "--attackers")
        return Aim.of(self.model, self.target, *given)

    def refuse_label_with_target(self, label: str | None) -> None:
        if label is not None and self.target_path:
            raise InputError("got both --label and --target; expected at most one of them")


def _amended(found: RowType, stated: str | dict[str, str], names: list[str]) -> Any:
    kinds, known = list(by_column(found, len(names))), Names(names)
    if isinstance(stated, str) and "=" not in stated:
        return [kind if kind == "bool" else stated for kind in kinds] if "bool" in kinds else stated
    if isinstance(stated, str):
        stated = dict(entry.rpartition("=")[::2] for entry in stated.split(","))
    for name, kind in stated.items():
        if len(positions := known.find(name)) != 1:
            raise InputError(f"got {name!r} in --dtype; expected one of {abbreviate(names)}")
        kinds[positions[0]] = kind.strip()
    return kinds
