"""All terms of a bounded width, and the embedding of k-decision lists in 1-decision lists."""

import math
from itertools import chain, combinations, product
from typing import Any

import numpy as np

from robustsat.arrays import Ints
from robustsat.concepts import Conjunction, DecisionList
from robustsat.errors import InputError, LimitExceeded
from robustsat.theory.arguments import bits, whole
from robustsat.theory.distributions import Distribution, checked_distribution
from robustsat.theory.images import Image
from robustsat.theory.resolution import is_tautology

MAX_TERMS = 5_000_000


def term_table(n: int, k: int, monotone: bool = False) -> Ints:
    """A row for each term of 1 to k literals on distinct variables, short ones first; 0 pads."""
    widths, signs = range(1, min(k, n) + 1), (1,) if monotone else (1, -1)
    count = 0
    for width in widths:
        if (count := count + math.comb(n, width) * len(signs) ** width) > MAX_TERMS:
            raise LimitExceeded(
                f"n = {n} and k = {k} give more than the limit of {MAX_TERMS:,} terms"
            )
    blocks = [np.zeros((0, len(widths)), dtype=np.int32)]
    for width in widths:
        variables = np.fromiter(chain.from_iterable(combinations(range(1, n + 1), width)), np.int32)
        patterns = np.array(list(product(signs, repeat=width)), dtype=np.int32)
        signed = (variables.reshape(-1, 1, width) * patterns).reshape(-1, width)
        blocks.append(np.pad(signed, ((0, 0), (0, len(widths) - width))))
    return np.vstack(blocks)


def all_terms(n: int, k: int, monotone: bool = False) -> list[tuple[int, ...]]:
    """The terms of `term_table`, as tuples of DIMACS literals."""
    return [tuple(filter(None, row)) for row in term_table(n, k, monotone).tolist()]


class TermEmbedding:
    """The map of Section 5.3 from a point to the truth values of all terms of up to k literals.

    It turns a k-decision list into a 1-decision list, but it stretches Hamming distances.

    >>> embedding = TermEmbedding(n=2, k=2, monotone=True)
    >>> embedding.terms, embedding.points([[1, 0]]).tolist()
    ([(1,), (2,), (1, 2)], [[1, 0, 0]])
    """

    def __init__(self, n: int, k: int, monotone: bool = False) -> None:
        self.n = whole("n", n, 1)
        self.terms = all_terms(self.n, whole("k", k, 1), monotone)

    def points(self, X: Any) -> Ints:
        """The image of each row."""
        rows = bits("X", X, 2)
        if rows.shape[1] != self.n:
            raise InputError(f"got rows of {rows.shape[1]} bits; expected {self.n}")
        images = np.ones((len(self.terms), len(rows)), dtype=np.int8)
        for image, term in zip(images, self.terms, strict=True):
            for literal in term:
                image &= rows[:, abs(literal) - 1] == (literal > 0)
        return images.T

    def decision_list(self, c: DecisionList) -> DecisionList:
        """The 1-decision list that labels each image as `c` labels its point."""
        if not isinstance(c, DecisionList) or c.n != self.n:
            raise InputError(f"got {c!r:.60}; expected a decision list on {self.n} bits")
        tests = {(): (), **{term: (bit,) for bit, term in enumerate(self.terms, 1)}}
        rules = [(term, label) for term, label in c.rules if not is_tautology(term)]
        if absent := [term for term, _ in rules if term not in tests]:
            raise InputError(f"got the term {absent[0]}; expected one of the embedding's terms")
        return DecisionList([(tests[t], label) for t, label in rules], c.default, n=len(self.terms))

    def distribution(self, source: Distribution) -> Image:
        """The distribution of the image."""
        source = checked_distribution(source, self.n)
        return Image(source, [Conjunction(term, self.n) for term in self.terms])
