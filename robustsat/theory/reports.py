"""What the check of a claim found, and how much it covered."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from itertools import groupby
from typing import Any, Literal, NamedTuple

from robustsat.cnf.clauses import Clauses, dimacs_text

Method = Literal["exhaustive", "solved", "sampled"]
_VERDICTS = "refuted", "vacuous", "unrefuted", "holds"  # a statement gets the first of its parts'
_EXACT_IN_JSON = 2**53


class Coverage(NamedTuple):
    """What was checked at one size. A counterexample ends any method early."""

    n: int
    total: int | None  # how many instances there are; None if a variable ranges over a Sampler
    tried: int
    met: int  # how many met the hypothesis and reached a conclusion; if solved, whether any did
    method: Method

    def to_json(self) -> dict[str, Any]:
        too_long = self.total is not None and self.total > _EXACT_IN_JSON
        return self._asdict() | ({"total": _count(self.total)} if too_long else {})


class SizeProof(NamedTuple):
    """That a solved size has no counterexample with these values of its listed variables."""

    n: int
    fixed: dict[str, Any]
    clauses: Clauses
    drup: list[str]

    def dimacs(self) -> str:
        return dimacs_text(self.clauses)

    def check(self) -> None:
        """Raise InvalidProof unless the lines refute the clauses. The encoding is trusted."""
        from robustsat.proofs.refutation import check_drup

        check_drup(self.clauses, self.drup)


@dataclass(frozen=True)
class Report:
    """What a check found. A statement of the catalogue has a part for each finite claim.

    Two claims can mean different things by a size, so a report of several parts has no `sizes`.
    """

    claim: str
    seed: int
    sizes: tuple[Coverage, ...] = field(default=(), repr=False)
    scope: str = ""  # what the instances of size n are
    tighten: Fraction = Fraction(1)
    counterexample: dict[str, Any] | None = None  # the value of each variable
    failed: str | None = None  # the comparison that is false there, if it is one
    note: str = ""
    parts: tuple[Report, ...] = field(default=(), repr=False)
    fallbacks: tuple[tuple[int, str], ...] = ()  # each size that the solver left, and why
    proofs: tuple[SizeProof, ...] = field(default=(), repr=False, compare=False)

    @property
    def verdict(self) -> str:
        """One of "refuted", "vacuous", "unrefuted" and "holds". Only the last needs no sample."""
        if self.parts:
            return min((part.verdict for part in self.parts), key=_VERDICTS.index)
        if self.counterexample is not None:
            return "refuted"
        if not self.non_vacuous:
            return "vacuous"
        return "holds" if self.exhaustive else "unrefuted"

    @property
    def instances(self) -> int:
        """How many instances were tried. A solved size counts only the one that was found."""
        return sum(size.tried for size in self._all_sizes())

    @property
    def non_vacuous(self) -> int:
        """How many of them met the hypothesis."""
        return sum(size.met for size in self._all_sizes())

    @property
    def exhaustive(self) -> bool:
        """Whether no size was sampled."""
        return all(size.method != "sampled" for size in self._all_sizes())

    @property
    def n(self) -> int:
        """The counterexample's size, or the last at which an instance met the hypothesis, or 0.

        Of several parts that are not refuted, it is the least.
        """
        if self.parts:
            refuted = [part.n for part in self.parts if part.verdict == "refuted"]
            return refuted[0] if refuted else min(part.n for part in self.parts)
        return max((size.n for size in self.sizes if size.met), default=0)

    def __bool__(self) -> bool:
        """Whether the claim was put to the test and survived, so that `assert` is a gate."""
        return self.verdict in ("holds", "unrefuted")

    def to_json(self) -> dict[str, Any]:
        found = self.counterexample
        return {
            "claim": self.claim,
            "verdict": self.verdict,
            "instances": self.instances,
            "non_vacuous": self.non_vacuous,
            "exhaustive": self.exhaustive,
            "n": self.n,
            "seed": self.seed,
            "tighten": str(self.tighten),
            "counterexample": found and {name: _plain(value) for name, value in found.items()},
            "failed": self.failed,
            "note": self.note,
            "scope": self.scope,
            "sizes": [size.to_json() for size in self.sizes],
            "fallbacks": [{"n": n, "reason": reason} for n, reason in self.fallbacks],
            "parts": [part.to_json() for part in self.parts],
        }

    def __str__(self) -> str:
        lines = [self._summary(), *filter(None, [self.note])]
        if self.tighten != 1:
            lines.append(f"The compared bounds were tightened by a factor of {self.tighten}.")
        if self.sizes:
            lines += self._table()
        else:
            for part in self.parts:
                lines += [f"  {line}" for line in (part._summary(), *part._table())]
        if self.counterexample is not None:
            lines.append("Counterexample:")
            lines += [f"  {name} = {_plain(value)}" for name, value in self.counterexample.items()]
            lines += [f"  where it is false that {self.failed}"] if self.failed else []
        return "\n".join(lines)

    def _all_sizes(self) -> list[Coverage]:
        return [size for report in self.parts or [self] for size in report.sizes]

    def _summary(self) -> str:
        if not self.sizes:
            verdicts = [part.verdict for part in self.parts]
            tally = ", ".join(f"{v} {verdicts.count(v)}" for v in _VERDICTS if v in verdicts)
            return f"{self.claim}: {self.verdict} (of {len(verdicts)} finite claims: {tally})"
        groups: dict[str, list[int]] = {}
        for size in self.sizes:
            groups.setdefault(self._outcome(size), []).append(size.n)
        extent = "; ".join(f"{_spans(sizes)}, {outcome}" for outcome, sizes in groups.items())
        share = f"{self.non_vacuous:,} of {self.instances:,}"
        if any(size.method == "solved" for size in self.sizes):
            share = "some" if self.non_vacuous else "no"
        return f"{self.claim}: {self.verdict} ({share} instances met the hypothesis; {extent})"

    def _outcome(self, size: Coverage) -> str:
        if self.counterexample is not None and size.n == self.n:
            return "counterexample"
        if size.method == "sampled":
            return f"sampled with seed {self.seed}" if size.met else "vacuous in a sample"
        return size.method if size.met else "vacuous"

    def _table(self) -> Iterator[str]:
        if self.scope:
            yield f"  Over {self.scope}."
        rows = [("n", "instances", "tried", "met")]
        rows += [(str(s.n), _count(s.total), *_tallies(s)) for s in self.sizes]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row, outcome in zip(rows, ["", *map(self._outcome, self.sizes)], strict=True):
            yield "  ".join(["", *map(str.rjust, row, widths), outcome]).rstrip()
        for reason, group in groupby(self.fallbacks, key=lambda fallback: fallback[1]):
            yield f"  The solver left {_spans([n for n, _ in group])}: {reason}."


def _tallies(size: Coverage) -> tuple[str, str]:
    if size.method == "solved":
        return "all", "some" if size.met else "none"
    return _count(size.tried), _count(size.met)


def _spans(sizes: list[int]) -> str:
    """Such as "n <= 4" or "n = 2, 5 to 9"."""
    if len(sizes) == sizes[-1] > 1:
        return f"n <= {sizes[-1]}"
    runs = [[n for _, n in run] for _, run in groupby(enumerate(sizes), lambda at: at[1] - at[0])]
    return "n = " + ", ".join(f"{r[0]} to {r[-1]}" if len(r) > 1 else str(r[0]) for r in runs)


def _count(count: int | None) -> str:
    if count is None:
        return "uncounted"
    return f"{count:,}" if count <= _EXACT_IN_JSON else f"{Decimal(count):.2e}"


def _plain(value: Any) -> Any:
    """A value as JSON can hold it."""
    if type(value) in (list, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, bool | int | float | str):
        return value
    text = str(value)
    return repr(value) if "\n" in text else text
