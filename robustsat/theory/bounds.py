"""The paper's bounds as SymPy expressions, to evaluate with `subs` or rearrange with `solve`.

Logarithms are natural. Depths and sample sizes are real: round them up.

>>> from sympy import Rational, ceiling
>>> ceiling(d0.subs({alpha: 1, rho: 3, epsilon: Rational(1, 4)}))
34
>>> lemma_18_tail.subs({d: 12, alpha: 1, rho: 3}).doit()
299/4096
"""

from sympy import (
    E,
    Expr,
    KroneckerDelta,
    Max,
    Piecewise,
    Sum,
    Symbol,
    atanh,
    binomial,
    exp,
    floor,
    log,
    symbols,
)

n, d, k, length, m = symbols("n d k length m", positive=True, integer=True)
rho = Symbol("rho", nonnegative=True)
alpha, epsilon, delta = symbols("alpha epsilon delta", positive=True)
r = Symbol("r", positive=True)  # Remark 10's allowance of examples
class_size = Symbol("class_size", positive=True)
_j = Symbol("j", nonnegative=True, integer=True)

eta = 1 / (1 + alpha)


class _FiniteSum(Sum):
    """A sum that is added up before it is rounded. SymPy's estimate of a long tail can be 0."""

    def _eval_evalf(self, prec: int) -> Expr | None:
        total = self.doit() if self.is_number else self
        return None if total.has(Sum) else total.evalf(prec // 3 + 1)  # bits to digits


def tail(trials: Expr, chance: Expr, most: Expr) -> Expr:
    """Pr[Bin(trials, chance) <= most], as a sum that `doit` evaluates."""
    term = binomial(trials, _j) * chance**_j * (1 - chance) ** (trials - _j)
    return _FiniteSum(term, (_j, 0, floor(most)))


def safe_depth(chance: Expr, risk: Expr) -> Expr:
    """So many constraints, each broken with this chance, are out of reach but for `risk`."""
    return Max(4 / chance**2 * log(1 / risk), 2 * rho / chance)


def pac_sample_size(log_concepts: Expr, error: Expr) -> Expr:
    """Examples after which, but for a chance delta, any consistent concept errs below `error`."""
    return (log_concepts + log(1 / delta)) / error


def term_count(width: Expr) -> Expr:
    """The terms of 1 to `width` literals on distinct variables."""
    return Sum(2**_j * binomial(n, _j), (_j, 1, width))


def log_list_count(terms: Expr) -> Expr:
    """An upper bound on the logarithm of the number of lists over so many terms.

    Each position holds one of the terms with one of two labels, or nothing; then comes a default.
    """
    return terms * log(2 * terms + 1) + log(2)


# Monotone conjunctions, Section 5.1.
# Where both conjunctions are true they agree, and at rho = 0 no flip can part them.
lemma_11_risk = (
    1 - (1 - tail(length, eta.subs(alpha, 1), rho)) ** 2 - KroneckerDelta(floor(rho), 0) / 4**length
)
# This is -log(1 - 2^-l), in a form that does not round to 0 for a long conjunction.
_rarity = 2 * atanh(1 / (2 ** (length + 1) - 1))
lemma_12_chance = Piecewise(  # a fraction, unless that would have too many digits to compute
    ((1 - 2**-length) ** (2 * m), m * length <= 10**6), (exp(-2 * m * _rarity), True)
)
lemma_12_sample_size = log(2) / (2 * _rarity)  # equation (7)

# 1-decision lists, Section 5.2.
lemma_18_depth = safe_depth(eta, epsilon)
lemma_18_tail = tail(d, eta, rho)
d0 = safe_depth(eta, epsilon / 2)
theorem_14_error = eta ** (2 * d0)
theorem_14_sample_size = pac_sample_size(log_list_count(2 * n), theorem_14_error)
remark_10_threshold = log(r) / (4 * (1 + alpha) * log(1 + alpha))

# k-decision lists, Section 5.3. The paper's s0 has eta where Lemma 23 needs eta**k.
lemma_23_cover_size = k * (k + 1) * safe_depth(eta**k, epsilon)
lemma_23_tail = tail(d, eta**k, rho)
lemma_34_constant = (1 + alpha) ** k - 1
node_pairs = E**4 * n ** (2 * k + 2) / 16
s0 = lemma_23_cover_size.subs(epsilon, epsilon / node_pairs)
s0_as_printed = k * (k + 1) * safe_depth(eta, epsilon / node_pairs)
theorem_24_error = eta**s0
theorem_24_sample_size = pac_sample_size(log_list_count(term_count(k)), theorem_24_error)

# Trees with m nodes in all, Section 5.4.
theorem_26_depth = safe_depth(eta, epsilon / m)
theorem_26_error = eta**theorem_26_depth

# Parities (Theorem 7) and the reduction (Section 6).
theorem_7_sample_size = pac_sample_size((n + 1) * log(2), eta)
proposition_27_sample_size = pac_sample_size(log(class_size), epsilon)
remark_29_fraction = k / ((2 * k + 1) * n + 1)
