"""The splits of a pipeline's last step, restated on the raw columns."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from robustsat.arrays import Bools, Floats, Ints
from robustsat.errors import UnsupportedModel
from robustsat.models.build import Nodes, build_concatenated, category_cuts
from robustsat.models.ensemble import Ensemble
from robustsat.models.pipelines.front import Survey
from robustsat.models.pipelines.scalings import distinct_cuts
from robustsat.models.pipelines.wires import Chains, Pulled, Wire
from robustsat.models.trees import LEAF, Trees
from robustsat.spec.categories import Categories
from robustsat.spec.columns import Columns


class Rewriter:
    """`candidates` and `limits` say which raw values are worth trying.

    For a category, NaN or an exceptional number, the real transformers say what comes out. Between
    exceptions a wire is its chain of scalings, so each cut has counterparts on the raw column.
    """

    def __init__(
        self,
        inner: Ensemble,
        wires: list[Wire],
        candidates: dict[int, Categories],
        limits: Columns,
        survey: Survey,
    ) -> None:
        self._inner, self._candidates, self._limits = inner, candidates, limits
        self._source = np.array([wire.source for wire in wires])
        self._is_numeric = ~np.isin(self._source, list(candidates))
        self._chains = Chains([wire.chain() for wire in wires])
        self._curved = {wire.source for wire in wires if wire.is_curved}
        self._spans, beyond = self._exceptional_spans(wires)
        self._check_beyond(survey, beyond)
        # Each raw column is tried on its categories or the ends of its spans, and last on NaN.
        ends: dict[int, set[float]] = {column: set() for column in range(len(limits))}
        for wire, spans in self._spans.items():
            column = wires[wire].source
            ends[column].update(spans[spans >= self._limits.lower[column]].tolist())
        self._tried: dict[int, list[Any]] = {column: sorted(ends[column]) for column in ends}
        self._tried |= {column: [*c.values, c.unseen] for column, c in candidates.items()}
        trials = {column: [*values, np.nan] for column, values in self._tried.items()}
        self._responses = survey.run(trials, set(inner.trees.feature.tolist()))

    def columns(self, names: tuple[str, ...] | None) -> Columns:
        columns = replace(self._limits, names=names)
        for column, accepted in self._responses.accepted.items():
            columns.allows_nan[column] = accepted[-1]
            if (candidate := self._candidates.get(column)) is not None:
                if column in self._curved and not accepted[:-2].all():  # it would pass for unseen
                    raise UnsupportedModel(
                        "cannot verify Pipeline: a step has no finite result for some categories "
                        f"of {columns.name(column)}; apply it to the other columns only"
                    )
                columns.categories[column] = replace(
                    candidate,
                    values=tuple(
                        v for v, ok in zip(candidate.values, accepted, strict=False) if ok
                    ),
                    allows_unseen=candidate.allows_unseen and bool(accepted[-2]),
                )
            elif not accepted[:-1].all():
                raise UnsupportedModel(
                    f"cannot verify Pipeline: it fails on some numbers in {columns.name(column)}"
                )
        return columns

    def trees(self) -> tuple[Trees, Floats]:
        trees = self._inner.trees
        pulled, places = self._pull_back_cuts()
        splits = np.flatnonzero(trees.feature != LEAF)
        wires, firsts = trees.feature[splits], trees.cut_start[splits]
        missing = np.full(len(self._source), np.nan)
        for wire, outputs in self._responses.outputs.items():
            missing[wire] = outputs[-1]
        threshold, nan_left = np.zeros(len(trees.feature)), trees.nan_left.copy()
        threshold[splits] = pulled.lowest[places[firsts]]
        filled = missing[wires]
        nan_left[splits] = np.where(
            np.isnan(filled), nan_left[splits], filled <= trees.cuts[firsts]
        )

        is_plain = self._is_numeric[wires] & ~np.isin(wires, list(self._spans))
        is_plain &= trees.cut_start[splits + 1] == firsts + 1
        is_plain &= np.diff(pulled.start)[places[firsts]] == 1
        cuts: dict[int, Floats] = {}
        done: dict[tuple[int, bytes, bool], tuple[Floats, bool]] = {}
        for node in splits[~is_plain].tolist():
            key = trees.feature.item(node), trees.cuts_of(node).tobytes(), trees.nan_left.item(node)
            if key not in done:
                done[key] = self._restate(node, pulled, places)
            cuts[node], nan_left[node] = done[key]

        start = np.where(trees.feature == LEAF, 0, trees.roots[trees.tree_of_node()])
        nodes = Nodes(
            self._source[trees.feature], threshold, trees.left - start, trees.right - start,
            nan_left, self._inner.values, cuts,
        )  # fmt: skip
        return build_concatenated(nodes, np.diff(trees.roots, append=len(start)), len(self._limits))

    def _pull_back_cuts(self) -> tuple[Pulled, Ints]:
        """The distinct cuts on their raw columns, and the place of each of the trees' cuts."""
        trees = self._inner.trees
        wires = trees.feature_of_cut()
        scaled = self._is_numeric[wires] & self._chains.scales[wires]
        which, distinct, inverse = distinct_cuts(wires[scaled], trees.cuts[scaled])
        cuts, start = self._chains.pull_back(which, distinct)
        kept, places = trees.cuts[~scaled], len(distinct) + (~scaled).cumsum() - 1
        places[scaled] = inverse
        start = np.append(start, len(cuts) + 1 + np.arange(len(kept)))
        return Pulled(np.append(cuts, kept), start), places

    def _restate(self, node: int, pulled: Pulled, places: Ints) -> tuple[Floats, bool]:
        """A split's cuts on its raw column, and whether NaN goes left."""
        trees = self._inner.trees
        wire = trees.feature.item(node)
        column, outputs = self._source.item(wire), self._responses.outputs[wire]
        left = np.where(
            np.isnan(outputs), trees.nan_left[node], _goes_left(trees.cuts_of(node), outputs)
        )
        if column in self._candidates:
            return category_cuts(left[:-1][self._responses.accepted[column][:-1]]), left[-1]
        own = places[trees.cut_start[node] : trees.cut_start[node + 1]]
        cuts = np.sort(np.concatenate([pulled.of(place) for place in own]))
        tried, spans = np.array(self._tried[column]), self._spans.get(wire, ())
        # A cell runs from just above one end up to the next, and goes where its own end does.
        lower, upper = self._limits.lower[column], self._limits.upper[column]
        ends = np.unique([*cuts[(lower <= cuts) & (cuts < upper)], *tried, upper])
        sides = _goes_left(cuts, ends)
        for below, last in spans:
            inside = (below < ends) & (ends <= last)
            sides[inside] = left[np.searchsorted(tried, ends[inside])]
        changes = np.append(-np.inf, ends)[np.flatnonzero(np.diff(sides, prepend=True))]
        return changes if len(changes) else np.array([np.inf]), left[-1]

    def _check_beyond(self, survey: Survey, beyond: dict[int, list[float]]) -> None:
        for column, accepted in survey.run(beyond, ()).accepted.items():
            if accepted.any():
                raise UnsupportedModel(
                    f"cannot verify Pipeline: in column {column} it takes the sentinel "
                    f"{beyond[column][accepted.argmax()]:g} but not the numbers around it; "
                    "mark gaps with NaN instead"
                )

    def _exceptional_spans(
        self, wires: list[Wire]
    ) -> tuple[dict[int, Floats], dict[int, list[float]]]:
        """For numeric wires, the rows (below, last]: the raw numbers that hit an exception.

        Also, by raw column, those that lie below the numbers that its curves take.
        """
        found = [
            (position, wire.chain(depth), ends)
            for position, wire in enumerate(wires)
            if self._is_numeric[position]
            for depth, *ends in wire.exceptions
        ]
        chains, which = Chains([chain for _, chain, _ in found]), np.arange(len(found)).repeat(2)
        pulled = chains.pull_back(which, np.array([ends for _, _, ends in found]).ravel())
        spans, beyond = defaultdict(list), defaultdict(list)
        for k, (position, _, _) in enumerate(found):
            column = wires[position].source
            changes = np.sort(np.append(pulled.of(2 * k), pulled.of(2 * k + 1)))
            for below, last in changes.clip(max=self._limits.upper[column]).reshape(-1, 2):
                if below < last and last >= self._limits.lower[column]:
                    spans[position].append((below, last))
                elif below < last and column in self._curved:
                    beyond[column].append(last)
        return {position: np.array(each) for position, each in spans.items()}, beyond


def _goes_left(cuts: Floats, values: Floats) -> Bools:
    return np.searchsorted(cuts, values) % 2 == 0
