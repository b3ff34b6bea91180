"""Sums of trees. Their clauses admit every point where an event happens, and a few more.

The surplus comes from rounding. `SumOutcome.exclude` removes it, with the bit-exact evaluator.
"""

from __future__ import annotations

from functools import lru_cache

from robustsat.arrays import Floats
from robustsat.cnf.clauses import Clauses
from robustsat.cnf.forest import Branch, TreePruner, leaf_signal, shortfalls
from robustsat.cnf.gates import Network
from robustsat.cnf.region import Box
from robustsat.cnf.sums import at_most
from robustsat.models.ensemble import Ensemble
from robustsat.models.gaps import fixed_point_of
from robustsat.models.goals import Goal
from robustsat.models.recode import recode
from robustsat.models.rules import Vote
from robustsat.models.trees import LEAF
from robustsat.query.violations import Event, Passes, Wins
from robustsat.spec.space import Space

_CACHED_GAINS = 2**24


class SumForm:
    def __init__(self, model: Ensemble, space: Space) -> None:
        self.model, self.space = model, space
        self.forest = TreePruner(recode(model.trees, space))
        self.fixed_point = fixed_point_of(model)
        self.goal = lru_cache(2 + _CACHED_GAINS // (len(model.values) + 1))(self._goal)

    def place(self, region: Box) -> SumOutcome:
        return SumOutcome(self, region)

    def _goal(self, event: Event) -> Goal:
        return self.fixed_point.goal(event.margin(self.fixed_point))


class SumOutcome:
    """An ensemble in one region. Each event is an input of the network, to be used unnegated."""

    def __init__(self, form: SumForm, region: Box) -> None:
        self._form, self._network = form, region.network
        self._trees: list[list[Branch]] = []
        for root in form.forest.roots:
            self._network.clauses.checkpoint()
            self._trees.append(form.forest.prune(root, region))
        self._leaves = [[b.leaf for b in tree if b.leaf != LEAF] for tree in self._trees]
        self._signals: dict[Event, int] = {}
        self._excluded: set[tuple[int, int]] = set()

    def signal(self, event: Event) -> int:
        """A signal that can be true wherever the event happens."""
        if event not in self._signals:
            hopeless = self._slack(event, self._leaves) < 0
            self._signals[event] = -self._network.true if hopeless else self._network.new_input()
        return self._signals[event]

    def may_predict(self, model: int, rival: int) -> int:
        assert self._form.model.classes is not None
        signals = []
        for label in range(len(self._form.model.classes)):
            signals.append(
                self._network.true if label == rival else self.signal(Wins(model, rival, label))
            )
            if signals[-1] == -self._network.true:
                break
        return self._network.all_of(signals)

    def write_sums(self, digits: int | None) -> None:
        """Make each event that the clauses mention imply its goal."""
        network = self._network
        for event, guard in self._guards().items():
            goal, terms = self._form.goal(event), []
            for tree in goal.trees.tolist():
                gains = {leaf: goal.gain.data[leaf] for leaf in self._leaves[tree]}
                terms.append(self._term(self._trees[tree], gains))
            at_most(network.clauses, guard, terms, self._slack(event, self._leaves), digits)

    def exclude(self, point: Floats) -> bool:
        """Rule out, at the leaves of a point of the region, each event that only seems to happen.

        Returns whether that is news.
        """
        form, network = self._form, self._network
        at_point = Box(Network(Clauses()), point, point)
        leaves = [[form.forest.prune(root, at_point)[0].leaf] for root in form.forest.roots]
        sums = form.model.sums(form.space.decode(point[None]))
        known = len(self._excluded)
        for event, guard in self._guards().items():
            trees = self._trees_that_refute(event, sums)
            if trees is not None and self._slack(event, leaves) >= 0:
                alike = network.all_of([self._same_values(t, leaves[t][0]) for t in trees])
                if (guard, alike) not in self._excluded:
                    self._excluded.add((guard, alike))
                    network.clauses.add([-guard, network.literal(-alike)])
        return len(self._excluded) > known

    def _guards(self) -> dict[Event, int]:
        variables, never = self._network.variables, -self._network.true
        signals = self._signals.items()
        return {event: variables[s] for event, s in signals if s != never and s in variables}

    def _slack(self, event: Event, leaves: list[list[int]]) -> int:
        """By how much the best of these leaves, one from each tree, exceed what is needed."""
        goal = self._form.goal(event)
        gain = goal.gain.data.__getitem__
        return sum(max(map(gain, leaves[tree])) for tree in goal.trees.tolist()) - goal.need.item()

    def _term(self, tree: list[Branch], gains: dict[int, int]) -> list[tuple[int, int]]:
        network, distinct = self._network, set(gains.values())
        if len(distinct) == 2:  # a vote: one literal stands for the whole tree
            worse, better = sorted(distinct)
            pairs = [(better - worse, leaf_signal(network, tree, lambda n: gains[n] == worse))]
        else:
            pairs = shortfalls(network, tree, gains)
        return [(amount, -network.literal(-signal)) for amount, signal in pairs]

    def _trees_that_refute(self, event: Event, sums: Floats) -> list[int] | None:
        """Trees whose leaves alone rule the event out, given a point's sums; None if it happens."""
        form = self._form
        decision = form.model.rule.apply(sums)[0]
        if isinstance(event, Passes):
            happens = decision > event.limit if event.rising else decision < event.limit
        else:
            happens = decision == event.rival
            race = event.rival, event.label
            if isinstance(form.model.rule, Vote) and form.fixed_point.trails(sums[0], *race):
                return form.fixed_point.trees_of(*race).tolist()
        return None if happens else list(range(len(self._trees)))

    def _same_values(self, tree: int, leaf: int) -> int:
        values = self._form.model.values
        return leaf_signal(
            self._network, self._trees[tree], lambda n: bool((values[n] == values[leaf]).all())
        )
