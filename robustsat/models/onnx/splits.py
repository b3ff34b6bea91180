"""The raw columns of a graph, and its trees' splits restated on them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from robustsat.arrays import FLOAT64_MAX, Bools, Floats, Ints
from robustsat.errors import InputError
from robustsat.models.boosters.common import coded_categories
from robustsat.models.build import FLOAT32_LIMIT, LAST_WHOLE, Nodes, category_cuts, truncation_cuts
from robustsat.models.onnx.branches import END, EQ, GT, GTE, LT, NEQ, Branches, Unfolded
from robustsat.models.onnx.graph import Operator
from robustsat.models.onnx.strands import Preprocessing, Strand, codes
from robustsat.models.pipelines.scalings import Scalings, distinct_cuts
from robustsat.spec.categories import Categories
from robustsat.spec.columns import Columns


class RawSplits:
    def __init__(self, operator: Operator, front: Preprocessing, branches: Branches) -> None:
        self._operator, self._front, self._branches = operator, front, branches
        self._strands: Sequence[Strand] = front.numbers(operator).strands.tolist()
        features = branches.feature[branches.mode != END]
        if len(stray := features[(features < 0) | (features >= len(self._strands))]):
            last = len(self._strands) - 1
            raise InputError(f"got a split on feature {stray[0]}; expected 0 to {last}")
        self._source = np.array([strand.source for strand in self._strands])
        self._chains = Scalings([strand.scalings for strand in self._strands])
        self._is_whole = np.array(front.kinds) == "int64"
        fills = [strand.fill for strand in self._strands]
        rest = Scalings([strand.scalings[strand.fill[0] :] for strand in self._strands])
        self._missing = rest.function(np.arange(len(fills)))(np.array([v for _, v in fills]))
        self._outputs: dict[int, Floats] = {}
        self.columns = self._columns()

    def nodes(self, trees: Unfolded, values: Floats) -> Nodes:
        """The left child takes the low numbers, so it is the false one of `>` and `>=`."""
        branches, origin = self._branches, trees.origin
        mode, value = branches.mode[origin], branches.value[origin]
        strand = np.where(mode == END, 0, branches.feature[origin])
        swaps = np.isin(mode, (GT, GTE))
        with np.errstate(over="ignore", under="ignore"):
            cuts = np.where(np.isin(mode, (LT, GTE)), np.nextafter(value, -np.inf), value)
        nan_left, missing = branches.nan_is_true[origin] != swaps, self._missing[strand]
        nan_left = np.where(np.isnan(missing), nan_left, missing <= cuts)
        is_category = np.isin(self._source[strand], list(self.columns.categories))
        sets = {}
        for node in np.flatnonzero(is_category & (mode != END)).tolist():
            left = self._sides(origin.item(node), cuts.item(node), nan_left.item(node))
            sets[node], nan_left[node] = category_cuts(left[:-1]), left[-1]
        numeric = ~is_category & (mode != END)
        cuts[numeric] = self._pull_back(strand[numeric], cuts[numeric])
        left, right = np.where(swaps, trees[2:0:-1], trees[1:3])
        return Nodes(self._source[strand], cuts, left, right, nan_left, values, sets)

    def _sides(self, node: int, cut: float, nan_left: bool) -> Bools:
        """Whether each category, and last NaN, goes left."""
        branches = self._branches
        outputs = self._outputs_of(branches.feature.item(node))
        if node in branches.members:
            return np.isin(outputs, branches.members[node]) != (branches.mode[node] == NEQ)
        return np.where(np.isnan(outputs), nan_left, outputs <= cut)

    def _outputs_of(self, position: int) -> Floats:
        if position not in self._outputs:
            strand = self._strands[position]
            known = self.columns.categories[strand.source]
            cells: list = [*known.values, *[known.unseen] * known.allows_unseen]
            if strand.lookup is not None:
                cells = [strand.lookup.get(cell, strand.default) for cell in cells]
            outputs = self._chains.function(np.full(len(cells), position))(np.array(cells, float))
            if not np.isfinite(outputs).all():
                raise self._operator.refusal("takes a category that overflows on its way")
            self._outputs[position] = np.append(outputs, self._missing[position])
        return self._outputs[position]

    def _pull_back(self, strands: Ints, cuts: Floats) -> Floats:
        """The last raw numbers whose strands are at most the cuts."""
        which, distinct, inverse = distinct_cuts(strands, cuts)
        raw = self._chains.pull_back(which, distinct)[inverse]
        raw[raw == FLOAT64_MAX] = np.inf
        return np.where(self._is_whole[self._source[strands]], truncation_cuts(raw), raw)

    def _columns(self) -> Columns:
        """Numbers end where they would overflow on their way to the trees."""
        kinds, categories = np.array(self._front.kinds), self._categories()
        columns = Columns.numeric(len(kinds), allows_nan=True, categories=categories)
        for kind, limit in (("int64", LAST_WHOLE), ("float32", FLOAT32_LIMIT)):
            columns.lower[kinds == kind], columns.upper[kinds == kind] = -limit, limit
        numeric = np.flatnonzero(~np.isin(self._source, list(categories)))
        end = np.full(len(numeric), FLOAT64_MAX)
        first = np.nextafter(self._pull_back(numeric, -end * np.inf), np.inf)
        np.maximum.at(columns.lower, self._source[numeric], first)
        np.minimum.at(columns.upper, self._source[numeric], self._pull_back(numeric, end))
        columns.allows_nan[np.isin(kinds, ("int64", "string"))] = False
        columns.allows_nan[list(self._front.without_nan)] = False
        columns.allows_nan[self._source[np.isinf(self._missing)]] = False
        return columns

    def _categories(self) -> dict[int, Categories]:
        """Columns that reach an encoder or a test for equality, and text that reaches nothing."""
        front, branches = self._front, self._branches
        vocabularies = defaultdict(list, {c: [*each] for c, each in front.vocabularies.items()})
        for node, members in branches.members.items():
            strand = self._strands[branches.feature[node]]
            if not replace(strand, lookup=None).is_raw or strand.fill[1] % 1 > 0:
                raise self._operator.refusal("tests a scaled or imputed number for equality")
            whole = codes(self._operator, strand, members)
            if strand.lookup is None:
                vocabularies[strand.source].append((whole, False))
            elif any(output % 1 for output in (*strand.lookup.values(), strand.default)):
                raise self._operator.refusal("tests a fraction for equality")
        ordered = np.unique(branches.feature[branches.mode < EQ]).tolist()
        measured = {self._source[s] for s in ordered if self._strands[s].lookup is None}
        if mixed := measured & (vocabularies.keys() - front.vocabularies.keys()):
            raise self._operator.refusal(f"tests column {min(mixed)} for both order and equality")
        texts = {column for column, kind in enumerate(front.kinds) if kind == "string"}
        categories = dict.fromkeys(texts, Categories(("",), allows_unseen=True, ignored=True))
        for column, each in vocabularies.items():
            required = [set(keys) for keys, is_strict in each if is_strict]
            listed = {key for keys, _ in each for key in keys}.intersection(*required)
            is_open, is_text = not required and column not in measured, column in texts
            if is_open and not is_text:
                categories[column] = coded_categories(listed)
            else:
                categories[column] = Categories(tuple(sorted(listed)), is_open, not is_text)
        return dict(sorted(categories.items()))
