"""The two robust risks (Definitions 1 and 2): exactly, or from a sample."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from robustsat.concepts import Concept, Formula
from robustsat.errors import InputError
from robustsat.query import Model, shared_columns
from robustsat.theory.arguments import Seed, fraction, whole
from robustsat.theory.diagrams import NODE_BUDGET, Diagram, Node, with_diagram
from robustsat.theory.distributions import Distribution, Uniform, or_uniform
from robustsat.theory.ensembles import class_sets, tested_variables
from robustsat.theory.images import Image
from robustsat.theory.opaque import Unknown
from robustsat.theory.orders import variable_order
from robustsat.theory.regions import MAX_REGION_BITS, Region, constant_loss, exact_loss

# Up to so many bits a truth table beats a diagram. Uniform points need only be counted.
WEIGHED_TABLE_BITS, COUNTED_TABLE_BITS = 9, MAX_REGION_BITS
LOSSES = {"exact": exact_loss, "constant": constant_loss}


class Estimate(NamedTuple):
    """A sampled risk. The true one lies in [low, high] with at least the confidence asked for."""

    risk: float  # the share of the sample that is vulnerable
    low: float
    high: float
    samples: int
    vulnerable: int
    unknown: int  # points that timed out; `high` counts them as vulnerable, and `low` as robust


def robust_risk(
    h: Any,
    c: Any,
    rho: int,
    distribution: Distribution | None = None,
    kind: str = "exact",
    node_budget: int = NODE_BUDGET,
) -> Fraction:
    """The probability that some z within `rho` flips of a random x has h(z) wrong.

    Wrong is h(z) != c(z) if `kind` is "exact", and h(z) != c(x) if it is "constant". At rho = 0
    both are the ordinary error. `h` and `c` are concepts, regions, or tree models that were
    fitted on bits. The distribution is uniform by default. Past `node_budget` nodes this raises
    LimitExceeded, and `estimate_risk` takes over.

    >>> import robustsat as rs
    >>> robust_risk(rs.Formula("x0 & x1 & x2", n=6), rs.Formula("x3 & x4 & x5", n=6), rho=2)
    Fraction(63, 64)
    """
    rho, kind = whole("rho", rho), checked_kind(kind)
    if _suit_truth_tables(h, c, distribution):
        return LOSSES[kind](h, c, rho).mass(distribution)
    h, c = _read_pair(h, c)
    weights = or_uniform(distribution, len(h.columns))

    def risk(diagram: Diagram) -> Fraction:
        ours, theirs = _class_sets(diagram, h), _class_sets(diagram, c)
        denied = {label: ~ours.get(label, diagram.false) for label in theirs}
        if kind == "constant":
            denied = {label: diagram.neighbourhood(points, rho) for label, points in denied.items()}
        wrong = reduce(or_, (theirs[label] & denied[label] for label in theirs))
        return weights.weigh(diagram, diagram.neighbourhood(wrong, rho if kind == "exact" else 0))

    order = list(dict.fromkeys(_variables(h) + _variables(c)))
    if weights.sequential:
        return with_diagram(sorted(order), node_budget, risk)
    circuits = [h.circuit, c.circuit] if isinstance(h, Concept) and isinstance(c, Concept) else []
    return with_diagram(order, node_budget, risk, circuits)


def probability(
    concept: Concept | Region, distribution: Distribution | None = None, rho: int = 0
) -> Fraction:
    """The probability that the concept is 1 somewhere within `rho` flips of a random point."""
    if not isinstance(concept, Unknown) and not isinstance(concept, Concept | Region):
        raise InputError(f"got {concept!r:.60}; expected a concept")
    return robust_risk(concept, Formula(False, concept.n), rho, distribution)


def estimate_risk(
    h: Any,
    c: Any,
    rho: int,
    distribution: Distribution | None = None,
    kind: str = "exact",
    samples: int = 1000,
    confidence: float = 0.95,
    seed: Seed = None,
    timeout: float | None = None,
) -> Estimate:
    """`robust_risk` from a sample, with the exact binomial interval of Clopper and Pearson.

    The verifier decides each point, within `timeout` seconds.
    """
    from robustsat.spec.threats import Domain, Hamming
    from robustsat.verify import Verdict, audit

    rho, kind, samples = whole("rho", rho), checked_kind(kind), whole("samples", samples, 1)
    miss = float(1 - fraction("confidence", confidence)) / 2
    h, c = _read_pair(h, c)
    columns = shared_columns(h, c)
    X = or_uniform(distribution, len(columns)).sample(samples, seed)
    binary = Domain(categories=dict.fromkeys(range(len(columns)), (0, 1)))
    truth = {"target": c} if kind == "exact" else {"y": c.predict(X)}
    threat = Hamming(rho) if columns.bits else Hamming(rho, domain=binary)
    verdicts = list(audit(h, X, threat, timeout=timeout, **truth).verdicts)
    vulnerable, unknown = verdicts.count(Verdict.VULNERABLE), verdicts.count(Verdict.UNKNOWN)
    low = _least_chance(vulnerable, samples, miss)
    high = 1 - _least_chance(samples - vulnerable - unknown, samples, miss)
    return Estimate(vulnerable / samples, low, high, samples, vulnerable, unknown)


def binomial_tail(trials: int, chance: Any, most: int) -> Fraction:
    """Pr[Bin(trials, chance) <= most], which bounds the risks in Lemmas 11, 18 and 23.

    >>> binomial_tail(3, "1/2", 1)
    Fraction(1, 2)
    """
    trials, chance, most = whole("trials", trials), fraction("chance", chance), whole("most", most)
    hit, miss = chance.numerator, chance.denominator - chance.numerator
    if most >= trials or not miss:
        return Fraction(most >= trials)
    term = total = miss**trials
    for hits in range(most):
        term = term * (trials - hits) * hit // ((hits + 1) * miss)
        total += term
    return Fraction(total, chance.denominator**trials)


def _least_chance(hits: int, trials: int, miss: float) -> float:
    """The chance at which so many hits or more have the probability `miss`."""
    from scipy.special import betaincinv

    return float(betaincinv(hits, trials - hits + 1, miss)) if hits else 0.0


def checked_kind(kind: Any) -> str:
    if not isinstance(kind, str) or kind not in LOSSES:
        raise InputError(f"got kind = {kind!r:.60}; expected 'exact' or 'constant'")
    return kind


def _suit_truth_tables(h: Any, c: Any, distribution: Distribution | None) -> bool:
    if isinstance(h, Unknown) or isinstance(c, Unknown):
        return True
    if isinstance(distribution, Image):  # it may come from more points than a table can hold
        return False
    counted = distribution is None or isinstance(distribution, Uniform)
    both_boolean = isinstance(h, Region | Concept) and isinstance(c, Region | Concept)
    return both_boolean and h.n == c.n <= (COUNTED_TABLE_BITS if counted else WEIGHED_TABLE_BITS)


def _read_pair(*given: Any) -> tuple[Model, Model]:
    from robustsat.models import load

    h, c = map(load, given)
    shared_columns(_without_categories(h), _without_categories(c))
    return h, c


def _without_categories(model: Model) -> Model:
    """Each model encodes the two values of a bit in its own way, so categories need not agree."""
    if isinstance(model, Concept):
        return model
    return replace(model, columns=replace(model.columns, categories={}))


def _variables(model: Model) -> list[int]:
    return (
        variable_order([model.circuit]) if isinstance(model, Concept) else tested_variables(model)
    )


def _class_sets(diagram: Diagram, model: Model) -> dict[Any, Node]:
    if not isinstance(model, Concept):
        return class_sets(diagram, model)
    ones = diagram.of_circuit(model.circuit)
    return {0: ~ones, 1: ones}
