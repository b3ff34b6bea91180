"""CatBoost's splits on categories, and on target statistics ("CTRs") of their combinations.

The arithmetic is that of `TStaticCtrProvider::CalcCtrs` and `TModelCtr::Calc` in CatBoost.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.errors import InputError, LimitExceeded, UnsupportedModel
from robustsat.models.boosters.catboost_keys import choices, factors, missing_hashes, times
from robustsat.models.boosters.common import numbers, parsed_float32
from robustsat.models.diagrams import Diagrams, Variable
from robustsat.models.keys import Keys
from robustsat.spec.categories import OTHER, Categories
from robustsat.spec.hashes import category_hash, stand_in

Json = dict[str, Any]

MAX_CATEGORIES = 20_000  # in all columns
_EMPTY_KEY = 2**64 - 1  # the export also lists one empty slot of each table
_VALUE, _EQUALS, _ABOVE = "cat_feature_value", "cat_feature_exact_value", "float_feature"
_TABLE_KEYS = Keys("hash_map hash_stride counter_denominator")
CTR_KEYS = Keys(
    "borders ctr_type identifier prior_numerator prior_denomerator scale shift target_border_idx",
    elements=Keys("combination_element cat_feature_index float_feature_index border value"),
)


def numbered_splits(info: Json) -> list[tuple[Json, Json]]:
    """By `split_index`: the entries that define each split, and the feature that it reads."""
    numeric = [
        ({"split_type": "FloatFeature", "float_feature_index": place, "border": border}, feature)
        for place, feature in enumerate(info.get("float_features", ()))
        for border in feature["borders"] or ()
    ]
    one_hot = [
        ({"split_type": "OneHotFeature", "cat_feature_index": place, "value": value}, feature)
        for place, feature in enumerate(info.get("categorical_features", ()))
        for value in feature.get("values", ())
    ]
    ctrs = [
        ({"split_type": "OnlineCtr", "border": border}, ctr)
        for ctr in info.get("ctrs", ())
        for border in ctr["borders"]
    ]
    return numeric + one_hot + ctrs


class _CtrTable(NamedTuple):
    """What training counted for each combination of values that it saw."""

    elements: list[Json]
    keys: np.ndarray
    counts: Floats  # a row for each key, and a last one of zeros for all other combinations
    denominator: int

    @classmethod
    def of(cls, identifier: str, stored: Json) -> _CtrTable:
        stride, cells = stored["hash_stride"], stored["hash_map"]
        if not 1 < stride <= len(cells) or len(cells) % stride:
            raise InputError(f"got hash_stride {stride!r:.30} for a table of {len(cells)} entries")
        keys = np.array([int(key) for key in cells[::stride]], np.uint64)
        counts = np.column_stack([numbers(cells[k::stride], "counts") for k in range(1, stride)])
        kept = keys != _EMPTY_KEY
        counts = np.vstack([counts[kept], np.zeros(stride - 1)])
        elements = json.loads(identifier)["identifier"]
        (denominator,) = numbers([stored["counter_denominator"]], "a denominator", whole=True)
        if max(np.abs(counts[:, -1]).max(), abs(denominator)) >= 2**31:
            raise InputError("got a CTR's count of 2**31 or more; expected less")
        return cls(elements, keys[kept], counts, int(denominator))

    @property
    def counted(self) -> list[int]:
        """The features that enter with their whole value. They come first."""
        return [e["cat_feature_index"] for e in self.elements if e["combination_element"] == _VALUE]

    def statistic(self, ctr: Json) -> Floats:
        """The float32 that the trees compare, for each row of `counts`."""
        kind, border, counts = ctr["ctr_type"], ctr["target_border_idx"], self.counts
        if kind in ("Counter", "FeatureFreq"):
            part, whole = counts[:, 0], np.full(len(counts), self.denominator)
        elif kind in ("BinarizedTargetMeanValue", "FloatTargetMeanValue"):
            part, whole = parsed_float32(counts[:, 0]), counts[:, 1]
        elif kind == "Buckets":
            part, whole = counts[:, border], counts.sum(axis=1)
        elif kind == "Borders":
            first = border + 1 if counts.shape[1] > 2 else 1
            part, whole = counts[:, first:].sum(axis=1), counts.sum(axis=1)
        else:
            raise UnsupportedModel(f"got the unknown ctr_type {kind!r:.60}")
        terms = [ctr[name] for name in ("prior_numerator", "prior_denomerator", "shift", "scale")]
        above, below, shift, scale = parsed_float32(numbers(terms, "a CTR's terms"))
        with np.errstate(all="ignore"):
            share = (part.astype(np.float32) + above) / (whole.astype(np.float32) + below)
            return (share + shift) * scale


class CategoricalSplits:
    """A model's categories, and each of its splits as a diagram over its columns."""

    def __init__(self, document: Json, number: Callable[[Json], Variable]) -> None:
        """`number` reads a split on a numeric feature."""
        info, stored = document["features_info"], document.get("ctr_data") or {}
        options = document.get("model_info", {}).get("params", {}).get("cat_feature_params")
        if stored:
            _check_exported(document, options)
        _TABLE_KEYS.check(stored.values(), "CatBoost's ctr_data")
        self._number, self._features = number, info["categorical_features"]
        self._tables = {name: _CtrTable.of(name, table) for name, table in stored.items()}
        self._hashes = [
            np.unique(numbers(f.get("values", []), "hashes", whole=True)) for f in self._features
        ]
        for ctr in info.get("ctrs", ()):
            _check_identifier(ctr)
        self._find_hashes()
        self._sort_hashes(info.get("ctrs", ()))
        self.categories = {
            feature["flat_feature_index"]: self._categories(index, options)
            for index, feature in enumerate(self._features)
        }
        # From here on, one hash for each position, and the last stands for any unseen one.
        self._hashes = [
            np.array([category_hash(str(v).encode()) for v in (*known.values, known.unseen)])
            for known in self.categories.values()
        ]
        self._rows = {name: self._rows_of(table) for name, table in self._tables.items()}
        self._numbered = numbered_splits(info)
        self.diagrams = Diagrams()

    def diagram(self, split: Json) -> int:
        """True where the split goes right."""
        if split["split_type"] == "FloatFeature":
            return self.diagrams.add([self._number(split)], np.array([[1]]))
        if split["split_type"] == "OneHotFeature":
            named = np.argwhere(self._hashes[index := split["cat_feature_index"]] == split["value"])
            return self.diagrams.add([self._variable(index)], named)
        ctr, border = self._numbered[split["split_index"]][1], split["border"]
        statistic = self._tables[ctr["identifier"]].statistic(ctr)
        is_above = statistic > parsed_float32(numbers([border], "borders"))
        variables, rows, keys = self._rows[ctr["identifier"]]
        return self.diagrams.add(variables, rows[is_above[keys] != is_above[-1]], is_above[-1])

    def _variable(self, index: int) -> Variable:
        return Variable(True, len(self._hashes[index]), self._features[index]["flat_feature_index"])

    def _find_hashes(self) -> None:
        """CatBoost grows a combination by one feature at a time, so short ones explain the rest."""
        for table in sorted(self._tables.values(), key=lambda t: (len(t.counted), len(t.elements))):
            each, counted = factors(len(table.elements)), table.counted
            for place in sorted(range(len(counted)), key=lambda p: len(self._hashes[counted[p]])):
                elements = [self._hashes[index] for index in counted]
                elements += [np.arange(2)] * (len(each) - len(counted))
                terms = list(map(times, elements, each))
                if not len(keys := np.delete(table.keys, choices(table.keys, terms)[0])):
                    break
                found = missing_hashes(keys, terms[:place] + terms[place + 1 :], each[place])
                self._hashes[counted[place]] = np.union1d(elements[place], found)
                self._check_count()
        self._check_count()

    def _sort_hashes(self, ctrs: Iterable[Json]) -> None:
        """In the order of its own statistics, a feature's splits take fewer cuts."""
        for ctr in sorted(ctrs, key=lambda ctr: ctr["ctr_type"] != "Counter"):  # the last leads
            if len((table := self._tables[ctr["identifier"]]).elements) == 1:
                hashes = self._hashes[index := table.counted[0]]
                keys, rows = choices(table.keys, [times(hashes, *factors(1))])
                key_of = np.full(len(hashes), -1)
                key_of[rows[:, 0]] = keys
                self._hashes[index] = hashes[table.statistic(ctr)[key_of].argsort(kind="stable")]

    def _check_count(self) -> None:
        if (count := sum(map(len, self._hashes))) > MAX_CATEGORIES:
            largest = max(range(len(self._hashes)), key=lambda index: len(self._hashes[index]))
            feature = self._features[largest]
            raise LimitExceeded(
                f"got a CatBoost model with at least {count:,} categories, most of them in column "
                f"{feature.get('feature_id') or feature['flat_feature_index']}; "
                f"the limit is {MAX_CATEGORIES:,}"
            )

    def _categories(self, index: int, options: Json | None) -> Categories:
        """Only a whole table lists all that training saw. Without one, OTHER is any of the rest."""
        limit = (options or {}).get("ctr_leaf_count_limit", 0)
        is_listed = any(index in t.counted and len(t.keys) < limit for t in self._tables.values())
        values = [*map(stand_in, self._hashes[index].tolist()), *[OTHER] * (not is_listed)]
        return Categories(tuple(values), True, whole_numbers=not is_listed, hashed=True)

    def _rows_of(self, table: _CtrTable) -> tuple[list[Variable], Ints, Ints]:
        """A table's variables, their values wherever those make a key, and which key that is."""
        terms: dict[Variable, Any] = defaultdict(int)
        for element, factor in zip(table.elements, factors(len(table.elements)), strict=True):
            if (kind := element["combination_element"]) == _ABOVE:
                terms[self._number(element)] += times(np.arange(2), factor)
                continue
            hashes = self._hashes[index := element["cat_feature_index"]]
            values = {_VALUE: hashes, _EQUALS: hashes == element.get("value")}[kind]
            terms[self._variable(index)] += times(values, factor)
        variables = sorted(terms)
        keys, rows = choices(table.keys, [terms[variable] for variable in variables])
        if len(np.unique(keys)) < len(table.keys):
            raise UnsupportedModel(
                "this CatBoost model has a combination whose categories it lists nowhere else, so "
                "they cannot be told apart: fit it with more trees, or with max_ctr_complexity=1"
            )
        order = np.lexsort(rows.T[::-1])
        return variables, rows[order], keys[order]


def _check_identifier(ctr: Json) -> None:
    """CatBoost finds a CTR's table by its elements and its type, which the identifier repeats."""
    named = json.loads(ctr["identifier"])
    stated = named["type"], named["identifier"]
    if stated != (ctr["ctr_type"], ctr["elements"]):
        raise InputError(f"got a CTR that differs from its identifier {ctr['identifier']:.200}")
    if (border := ctr["target_border_idx"]) < 0:
        raise InputError(f"got the target_border_idx {border}; expected 0 or more")


def _check_exported(document: Json, options: Json | None) -> None:
    """The export keeps one table for each combination and type, even if the model has several."""
    if options is None or any(":" in key for key in document["model_info"]):
        raise UnsupportedModel(
            "this CatBoost model with cat_features is a sum of models, or was fitted from an "
            "init_model, and CatBoost's export drops some of their tables: fit it in one go"
        )
    lists = options["simple_ctrs"], options["combinations_ctrs"]
    for listed in (*lists, *(options.get("per_feature_ctrs") or {}).values()):
        kinds = {(ctr["ctr_type"], json.dumps(ctr.get("target_binarization"))) for ctr in listed}
        if len(kinds) > len(dict(kinds)):
            raise UnsupportedModel(
                "this CatBoost model has CTRs of one type with different borders on the target, "
                "and CatBoost's export drops all but one: fit it with one TargetBorderCount"
            )
