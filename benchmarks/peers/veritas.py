"""Veritas (Devos, Meert and Davis, 2021): best-first search over the trees, for boxes."""

from collections.abc import Callable
from functools import lru_cache, partial
from itertools import permutations
from typing import Any

import numpy as np
import veritas

from benchmarks.harness import Bench
from benchmarks.peers import Answer, Bounds, Peer
from benchmarks.published import DumpedBooster

NAME = "Veritas"
LIMIT = 1.0
FOCAL_EPS = 0.2
STEPS_BETWEEN_CLOCKS = 20
STOP = veritas.StopReason


def convert(estimator: Any) -> veritas.AddTree:
    """Veritas's form of a model."""
    if not isinstance(estimator, DumpedBooster):
        return veritas.get_addtree(estimator, silent=True)
    ensemble = veritas.AddTree(1, veritas.AddTreeType.CLF_SOFTMAX)
    for root in estimator.trees:
        tree = ensemble.add_tree()
        pending = [(root, tree.root())]
        while pending:
            node, copy = pending.pop()
            if "leaf" in node:
                tree.set_leaf_value(copy, 0, np.float32(node["leaf"]))
            else:
                tree.split(copy, node["split"], np.float32(node["split_condition"]))
                children = tree.left(copy), tree.right(copy)
                pending += zip(estimator.branches(node), children, strict=True)
    return ensemble


class Veritas:
    """Questions about one model. Each takes a deadline on `clock`."""

    def __init__(self, estimator: Any, clock: Callable[[], float]) -> None:
        self.clock = clock
        self.ensemble = convert(estimator)
        # Only LightGBM compares float64 inputs. Rounding each box as the other libraries round
        # their inputs spares Veritas the wrong verdicts that it would otherwise give.
        self.precision = np.float64 if "lightgbm" in type(estimator).__module__ else np.float32
        splits = self.ensemble.get_splits()
        self.features = sorted(splits)
        self.split_feature = np.repeat(self.features, [len(splits[f]) for f in self.features])
        self.split_value = np.concatenate([splits[f] for f in self.features])
        self.margins = self._margins()
        averaged = self.ensemble.get_type() == veritas.AddTreeType.REGR_MEAN
        self.divisor = len(self.ensemble) if averaged else 1

    def _margins(self) -> dict[tuple[int, int], veritas.AddTree]:
        """For each label and rival, the ensemble that is positive where the rival leads."""
        outputs = self.ensemble.num_leaf_values()
        if outputs == 1:
            return {(0, 1): self.ensemble, (1, 0): self.ensemble.negate_leaf_values()}
        pairs = permutations(range(outputs), 2)
        return {(y, rival): self.ensemble.contrast_classes(rival, y) for y, rival in pairs}

    def certify(
        self, x: np.ndarray, y: int, lower: np.ndarray, upper: np.ndarray, deadline: float
    ) -> Answer:
        box = self._box(lower, upper)
        for rival in self._rivals(x, y):
            answer = self._attack(self.margins[y, rival].prune(box), x, rival < y, deadline)
            if answer.verdict != "robust":
                return answer
        return Answer("robust")

    def radius(self, x: np.ndarray, y: int, deadline: float) -> Bounds:
        """The L∞ radius of a binary model, by bisection over the distances to its thresholds.

        Large boxes are slow, so until the first counterexample it climbs by eighths. Each
        counterexample lowers the upper end to its own distance, and the model pruned to that
        box is kept for the smaller ones that follow.
        """
        distances = np.unique(np.abs(self.split_value - x[self.split_feature]))
        # Probing between two distances keeps rounding out of the question.
        probes = (distances + np.append(distances[1:], distances[-1] + 1)) / 2
        distances = np.append(distances, np.inf)
        margin, low, high = self.margins[y, 1 - y], 0, len(probes)
        points: list[Callable[[], np.ndarray]] = []
        while low < high:
            middle = low + (high - low) // (2 if points else 8)
            pruned = margin.prune(self._box(x - probes[middle], x + probes[middle]))
            answer = self._attack(pruned, x, y == 1, deadline)
            if answer.verdict == "unknown":
                break
            if answer.counterexample:
                found = np.abs(answer.counterexample() - x).max()
                margin, high = pruned, min(middle, int(np.searchsorted(probes, found)))
                points = [answer.counterexample]
            else:
                low = middle + 1
        return Bounds(distances[min(low, high)], distances[high], low >= high, points)

    def output_range(self, x: np.ndarray, radius: float, deadline: float) -> Bounds:
        """The least and greatest output of a regressor."""
        pruned = self.ensemble.prune(self._box(x - radius, x + radius))
        ends = []
        for heuristic in (veritas.HeuristicType.MIN_OUTPUT, veritas.HeuristicType.MAX_OUTPUT):
            config = veritas.Config(heuristic)
            config.focal_eps = 1.0  # plain A*: only the optimum is wanted
            search = self._search(config, pruned, deadline)
            if not search.num_solutions():
                return Bounds(-np.inf, np.inf, False)
            ends.append(search.get_solution(0))
        lower, upper = (end.output / self.divisor for end in ends)
        return Bounds(lower, upper, True, [partial(self._nearest, end, x) for end in ends])

    def stays_within(
        self, x: np.ndarray, radius: float, low: float, high: float, deadline: float
    ) -> Answer:
        """Whether a regressor's output stays between two numbers."""
        box = self._box(x - radius, x + radius)
        for margin, level in ((self.margins[1, 0], -low), (self.margins[0, 1], high)):
            answer = self._attack(margin.prune(box), x, False, deadline, level * self.divisor)
            if answer.verdict != "robust":
                return answer
        return Answer("robust")

    def _rivals(self, x: np.ndarray, y: int) -> list[int]:
        """The other classes, the strongest first."""
        if len(self.margins) == 2:
            return [1 - y]
        return [rival for rival in np.argsort(-self.ensemble.eval(x)[0]) if rival != y]

    def _box(self, lower: np.ndarray, upper: np.ndarray) -> list[tuple[int, veritas.Interval]]:
        """Half-open intervals, for the features in use alone."""
        starts = lower[self.features].astype(self.precision)
        ends = np.nextafter(upper[self.features].astype(self.precision), np.inf, dtype=np.float64)
        intervals = map(veritas.Interval, starts.tolist(), ends.tolist())
        return list(zip(self.features, intervals, strict=True))

    def _attack(
        self,
        margin: veritas.AddTree,
        x: np.ndarray,
        tie_wins: bool,
        deadline: float,
        level: float = 0,
    ) -> Answer:
        """Stop at the first counterexample, or once the bound on the margin is below the level."""
        config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
        config.focal_eps = FOCAL_EPS
        config.ignore_state_when_worse_than = level + (-1e-9 if tie_wins else 1e-9)
        config.stop_when_num_solutions_exceeds = 1
        search = self._search(config, margin, deadline)
        if search.num_solutions():
            return Answer("vulnerable", partial(self._nearest, search.get_solution(0), x))
        return Answer("unknown" if search.num_open() else "robust")

    def _search(self, config: veritas.Config, pruned: veritas.AddTree, deadline: float) -> Any:
        """Every split left in a pruned model lies inside its box, so the search needs no box."""
        search = config.get_search(pruned)
        while search.steps(STEPS_BETWEEN_CLOCKS) == STOP.NONE and self.clock() < deadline:
            pass
        return search

    def _nearest(self, solution: veritas.Solution, x: np.ndarray) -> np.ndarray:
        """The point of a solution's box that is nearest to x, in the model's precision."""
        point = x.copy()
        for feature, interval in solution.box().items():
            if float(self.precision(x[feature])) < interval.lo:
                point[feature] = self._ceiling(interval.lo)
            elif float(self.precision(x[feature])) >= interval.hi:
                point[feature] = np.nextafter(self._ceiling(interval.hi), -np.inf)
        return point

    def _ceiling(self, value: float) -> np.floating:
        rounded = self.precision(value)
        return rounded if float(rounded) >= value else np.nextafter(rounded, np.inf)


@lru_cache(maxsize=1)
def prepared(estimator: Any, bench: Bench) -> Veritas:
    """Workloads that follow one another convert their model once."""
    return Veritas(estimator, bench.clock)


def linf_peer(bench: Bench, estimator: Any, radius: float) -> Peer:
    solver = prepared(estimator, bench)

    def ask(x: np.ndarray, y: int, deadline: float) -> Answer:
        return solver.certify(x, y, x - radius, x + radius, deadline)

    return Peer(NAME, ask, LIMIT)
