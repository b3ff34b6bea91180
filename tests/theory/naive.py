"""Brute force that shares no code with the theory package, and random inputs for it."""

from fractions import Fraction
from itertools import product

import numpy as np

import robustsat as rs


def cube(n):
    return np.array(list(product((0, 1), repeat=n)))


def product_masses(chances):
    masses = [Fraction(1)]
    for chance in chances:
        masses = [mass * p for mass in masses for p in (1 - Fraction(chance), Fraction(chance))]
    return masses


def risk(h, c, n, rho, masses, kind):
    """`masses` follows the order of `cube`."""
    X = cube(n)
    ours, theirs = np.asarray(h.predict(X)).ravel(), np.asarray(c.predict(X)).ravel()
    total = Fraction(0)
    for x, label, mass in zip(X, theirs, masses, strict=True):
        ball = (x != X).sum(axis=1) <= rho
        if (ours[ball] != (theirs[ball] if kind == "exact" else label)).any():
            total += mass
    return total


def satisfies(x, literal):
    return x[abs(literal) - 1] == (literal > 0)


def random_term(rng, n, k, monotone=False):
    variables = rng.sample(range(1, n + 1), rng.randint(1, min(k, n)))
    return [v if monotone or rng.random() < 0.5 else -v for v in variables]


def random_list(rng, n, k, length, monotone=False):
    rules = [(random_term(rng, n, k, monotone), rng.randrange(2)) for _ in range(length)]
    return rs.DecisionList(rules, rng.randrange(2), n=n)


def random_root(rng, n, depth):
    if depth == 0 or rng.random() < 0.15:
        return rng.randrange(2)
    return rng.randrange(n), random_root(rng, n, depth - 1), random_root(rng, n, depth - 1)


def random_concept(rng, n):
    kind = rng.randrange(5)
    if kind == 0:
        return rs.Conjunction(random_term(rng, n, n), n)
    if kind == 1:
        return rs.Parity(rng.sample(range(n), rng.randint(0, n)), rng.randrange(2), n=n)
    if kind == 2:
        return random_list(rng, n, 4, rng.randrange(8))
    if kind == 3:
        return rs.DecisionTree(random_root(rng, n, 4), n)
    builder = rs.concepts.Builder(n)
    votes = [*random_term(rng, n, n), builder.include(random_concept(rng, n).circuit)]
    return rs.Formula(builder.finish(builder.at_least(rng.randint(1, len(votes)), votes)), n)
