"""Enumerators for the variables of a claim.

A variable ranges over any finite iterable, over an `Indexed` space, which may be far too large to
list, or over a `Sampler`, which can only be drawn from.
"""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from operator import add, and_, or_, xor
from random import Random
from typing import Any

from robustsat.concepts import Conjunction, DecisionList, DecisionTree, Halfspace, Parity
from robustsat.errors import LimitExceeded
from robustsat.theory.constructions import random_log_lipschitz
from robustsat.theory.distributions import Distribution, Product, Uniform
from robustsat.theory.indexed import Indexed, Sampler, subsets, tuples
from robustsat.theory.regions import Region
from robustsat.theory.solving import classes
from robustsat.theory.terms import all_terms

MAX_UNKNOWN_BITS = 12


def _encoded(space: Indexed, encoding: Callable[..., classes.Member], **shape: int) -> Indexed:
    def unknown(network: Any) -> classes.Member:
        if shape["n"] > MAX_UNKNOWN_BITS:
            raise LimitExceeded(f"an unknown has at most {MAX_UNKNOWN_BITS} bits")
        return encoding(network, **shape)

    space.unknown = unknown
    return space


def functions(n: int) -> Indexed:
    """Every Boolean function of n bits, as a Region.

    Nearly all of them have a mass near 1/2 and come within one flip of every point. So a sample
    also takes sparse sets, balls, subcubes, parities, unions of these, and their complements.
    """

    def pick(rng: Random) -> int:
        region = reduce(or_, [_shape(n, rng) for _ in range(rng.choice((1, 1, 2, 3)))])
        return (~region if rng.randrange(2) else region).members

    space = Indexed(2 ** len(~Region(0, n)), lambda members: Region(members, n), pick=pick)
    return _encoded(space, classes.function, n=n)


def monotone_functions(n: int) -> Indexed:
    """The upward closure of every set of points, as a Region. So most functions repeat."""

    def closure(region: Region) -> Region:
        for variable in range(n):
            region |= region.flipped(variable) & Region.of_term([variable + 1], n)
        return region

    return _encoded(functions(n).map(closure), classes.function, n=n, monotone=True)


def _shape(n: int, rng: Random) -> Region:
    family, k = rng.randrange(5), rng.randint(0, n)
    if family <= 1:  # each point with the chance 1/2, or 2^-(k + 1)
        return Region(reduce(and_, [rng.getrandbits(2**n) for _ in range(1 + family * k)]), n)
    if family == 2:
        return Region(1 << rng.randrange(2**n), n).neighbourhood(k)
    literals = [v * rng.choice((1, -1)) for v in rng.sample(range(1, n + 1), k)]
    if family == 3:
        return Region.of_term(literals, n)
    return reduce(xor, [Region.of_term([literal], n) for literal in literals], Region(0, n))


def conjunctions(n: int, monotone: bool = False) -> Indexed:
    """Every satisfiable conjunction, the empty one too."""
    choices = [(0, v) if monotone else (0, v, -v) for v in range(n, 0, -1)]
    space = tuples(*choices).map(lambda literals: Conjunction(filter(None, literals), n))
    return _encoded(space, classes.conjunction, n=n, monotone=monotone)


def parities(n: int) -> Indexed:
    """Every parity, the two constants too."""
    space = tuples(subsets(range(n), n), (0, 1)).map(lambda choice: Parity(*choice, n=n))
    return _encoded(space, classes.parity, n=n)


def decision_lists(n: int, k: int, most: int, monotone: bool = False) -> Indexed:
    """Every list of at most `most` tests of 1 to k literals. Tests may repeat."""
    rules = tuples(all_terms(n, k, monotone), (0, 1))
    bodies = reduce(add, (tuples(*[rules] * length) for length in range(most + 1)))
    space = tuples(bodies, (0, 1)).map(lambda choice: DecisionList(*choice, n=n))
    return _encoded(space, classes.decision_list, n=n, k=k, most=most, monotone=monotone)


def minimal_lists(n: int) -> Indexed:
    """Every 1-decision list that tests each variable at most once."""

    def build(choice: tuple[Any, int]) -> DecisionList:
        unused, (steps, default) = list(range(1, n + 1)), choice
        rules = [([sign * unused.pop(place)], label) for place, sign, label in steps]
        return DecisionList(rules, default, n=n)

    steps = [tuples(range(left), (1, -1), (0, 1)) for left in range(n, 0, -1)]
    bodies = reduce(add, (tuples(*steps[:length]) for length in range(n + 1)))
    space = tuples(bodies, (0, 1)).map(build)
    return _encoded(space, classes.decision_list, n=n, k=1, most=n, monotone=False, minimal=True)


def trees(n: int, depth: int) -> Indexed:
    """Every decision tree of at most this depth. Paths may repeat a variable."""
    roots = labels = Indexed.of((0, 1))
    for _ in range(depth):
        roots = labels + tuples(range(n), roots, roots)
    return _encoded(roots.map(lambda root: DecisionTree(root, n)), classes.tree, n=n, depth=depth)


def dnfs(n: int, k: int, most: int) -> Indexed:
    """Every disjunction of at most `most` distinct terms of 1 to k literals, as a Formula."""
    space = subsets(all_terms(n, k), most).map(lambda terms: classes.dnf_formula(terms, n))
    return _encoded(space, classes.dnf, n=n, k=k, most=most)


def halfspaces(n: int, weight: int) -> Indexed:
    """Every halfspace with whole weights from -`weight` to `weight`, at each whole threshold."""
    choices = tuples(*[range(-weight, weight + 1)] * n, range(-n * weight, n * weight + 2))
    space = choices.map(lambda row: Halfspace(row[:-1], threshold=row[-1]))
    return _encoded(space, classes.halfspace, n=n, weight=weight)


def cnfs(n: int, k: int, most: int) -> Indexed:
    """Every set of at most `most` clauses of 1 to k literals, none of them a tautology."""
    return subsets(all_terms(n, k), most)


def distributions(n: int) -> Sampler:
    """Log-Lipschitz distributions: uniform, extreme and other products, and non-products.

    α has no cap: α - 1 is a ratio of two whole numbers, each at least k with the chance 1/√k.
    """

    def draw(rng: Random) -> Distribution:
        above, below = (int(rng.paretovariate(0.5)) for _ in range(2))
        alpha, family = 1 + Fraction(above, below), rng.randrange(5)
        eta = 1 / (1 + alpha)
        if family == 0:
            return Uniform(n)
        if family <= 2:  # each chance is an end of [η, 1 - η], or one of some steps across it
            steps = 1 if family == 1 else rng.randint(2, 2 * n)
            shares = [Fraction(rng.randint(0, steps), steps) for _ in range(n)]
            return Product(eta + (1 - 2 * eta) * share for share in shares)
        return random_log_lipschitz(n, alpha, rng.getrandbits(64))

    return Sampler(draw)


def close_lists(n: int, k: int, monotone: bool = False) -> Sampler:
    """Pairs of k-decision lists that begin alike. With k = 1 they are minimal."""

    def rules(variables: list[int], rng: Random) -> list[tuple[list[int], int]]:
        terms = [{v, *rng.choices(range(1, n + 1), k=k - 1)} for v in variables]
        signs = (1,) if monotone else (1, -1)
        return [([v * rng.choice(signs) for v in sorted(t)], rng.randrange(2)) for t in terms]

    def draw(rng: Random) -> tuple[DecisionList, ...]:
        variables, common = rng.sample(range(1, n + 1), n), rng.randrange(n + 1)
        start, others = rules(variables[:common], rng), variables[common:]
        ends = [rules(rng.sample(others, rng.randint(0, len(others))), rng) for _ in range(2)]
        return tuple(DecisionList(start + end, rng.randrange(2), n=n) for end in ends)

    return Sampler(draw)


def close_trees(n: int) -> Sampler:
    """Pairs of trees of depth at most n that differ in a few subtrees. Paths may repeat."""

    def grow(depth: int, rng: Random) -> Any:
        if depth == n or rng.random() < depth / (depth + 5):
            return rng.randrange(2)
        return rng.randrange(n), grow(depth + 1, rng), grow(depth + 1, rng)

    def vary(tree: Any, depth: int, rng: Random) -> Any:
        if isinstance(tree, int) or rng.random() < 0.1:
            return grow(depth, rng)
        node, side = list(tree), rng.choice((1, 2))
        node[side] = vary(node[side], depth + 1, rng)
        return tuple(node)

    def draw(rng: Random) -> tuple[DecisionTree, DecisionTree]:
        tree = grow(0, rng)
        return DecisionTree(tree, n), DecisionTree(vary(vary(tree, 0, rng), 0, rng), n)

    return Sampler(draw)


def disjoint_clauses(n: int, k: int) -> Sampler:
    """One or more clauses of 1 to k literals, of which no two share a variable."""

    def draw(rng: Random) -> list[list[int]]:
        literals = [v * rng.choice((1, -1)) for v in rng.sample(range(1, n + 1), rng.randint(1, n))]
        clauses = []
        while literals:
            width = rng.randint(1, k)
            clauses.append(literals[:width])
            del literals[:width]
        return clauses

    return Sampler(draw)
