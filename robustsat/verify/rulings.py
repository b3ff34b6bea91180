"""What `prove` and `sensitivity` return."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from robustsat.errors import abbreviate, require
from robustsat.models.scores import kind_of_score
from robustsat.query.assertion import Assertion
from robustsat.spec.properties import Agrees, Monotone
from robustsat.spec.stated import as_tuple
from robustsat.verify.records import (
    domain_in_words,
    for_predict,
    moves_in_words,
    shared_in_words,
)
from robustsat.verify.results import Changes, changes_between, plain
from robustsat.verify.tables import pandas

if TYPE_CHECKING:
    from robustsat.proofs import Proof

DRAWN_FEATURES = 30
_DRAWN_LETTERS = 40
_VERDICTS = {"holds": "holds", "violated": "is violated", "unknown": "is unknown"}


class _Witnessed:
    assertion: Assertion
    counterexample: np.ndarray | None
    outcomes: np.ndarray | None

    @property
    def changes(self) -> Changes:
        """{feature name: (in the first record, in the second)} where a pair differs."""
        if (records := self.counterexample) is None:
            return {}
        return changes_between(self.assertion.columns, records[0], records[-1])

    def records(self) -> Any:
        """The counterexample as a table for the model's `predict`. Without one it is empty."""
        return for_predict(self.assertion, self.counterexample)

    def lines(self, names: Sequence[str] | None = None) -> list[str]:
        """What `str` shows. `names` replace those of the model's columns."""
        columns, records, details = self.assertion.columns, self.counterexample, []
        names = names or columns.shown_names
        if records is not None:
            details += moves_in_words(columns, records, names)
            details += [self._outcomes(), *shared_in_words(columns, records, names)]
        indented = (f"  {line}" for line in details)
        return [self._title(), *indented, *domain_in_words(self.assertion, names)]

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def __repr__(self) -> str:
        title, *details = map(str.strip, self.lines())
        words = "; ".join(details).replace("Over ", "over ", 1)
        return f"<{type(self).__name__}: {title}; {words}>"

    def _title(self) -> str:
        raise NotImplementedError

    def _outcomes(self) -> str:
        assert self.outcomes is not None
        shown, judged = list(map(plain, self.outcomes.tolist())), compared(self.assertion)
        if len(judged) > 1:
            return f"{judged[0]}: {shown[0]}; the other model's {judged[1]}: {shown[1]}"
        return f"{judged[0]}: {' → '.join(shown)}"


@dataclass(frozen=True, eq=False, repr=False)
class Ruling(_Witnessed):
    """Whether a property holds. It is true in an `if` only when it does."""

    verdict: str  # "holds", "violated" or "unknown"
    assertion: Assertion
    counterexample: np.ndarray | None = None  # one record or two, as rows
    outcomes: np.ndarray | None = None  # at each record; or the model's and then the target's
    proof: Proof | None = None

    def __bool__(self) -> bool:
        return self.verdict == "holds"

    def _title(self) -> str:
        stated = self.assertion.stated
        if isinstance(stated, Agrees):
            stated = replace(stated, target=_Other())
        judged = " and the ".join(dict.fromkeys(compared(self.assertion)))
        is_plain = judged in ("label", "output") or self.outcomes is not None
        return f"{stated!r} {_VERDICTS[self.verdict]}" + ("" if is_plain else f" for the {judged}")


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(_Witnessed):
    """The largest change in the score lies from `lower` to `upper`."""

    feature: Any
    assertion: Assertion
    lower: float
    upper: float
    is_exact: bool  # only rounding parts the bounds
    counterexample: np.ndarray  # a pair whose scores differ by `lower`, the lower one first
    outcomes: np.ndarray  # those scores

    @property
    def name(self) -> str:
        """Of the feature, or of those that vary together."""
        columns = self.assertion.columns
        return ", ".join(columns.name(columns.position(f)) for f in as_tuple(self.feature))

    def _title(self) -> str:
        return f"The largest change by {self.name} is {self._amount()}"

    def _amount(self) -> str:
        return f"{self.lower:.6g}" + ("" if self.is_exact else f" to {self.upper:.6g}")

    def _row(self) -> tuple[str, str, str]:
        columns = self.assertion.columns
        moves = moves_in_words(columns, self.counterexample, columns.shown_names)
        moves = [move.removeprefix(f"{self.name}: ") for move in moves]
        return _clipped(self.name), self._amount(), abbreviate(moves, show=str)


class Sensitivities(list[Sensitivity]):
    """One for each feature, the largest first."""

    @classmethod
    def ranked(cls, found: Iterable[Sensitivity]) -> Sensitivities:
        return cls(sorted(found, key=lambda each: (-each.lower, -each.upper)))

    def to_frame(self) -> Any:
        """A DataFrame with a row for each feature."""
        names = "feature", "lower", "upper", "is_exact", "changes"
        return pandas().DataFrame({name: [getattr(each, name) for each in self] for name in names})

    def plot(self, ax: Any = None, most: int = DRAWN_FEATURES) -> Any:
        """Draw the first `most` as bars, and return the axes. Hatching spans what is still open."""
        shown = self[:most]
        if ax is None:
            pyplot = require("matplotlib.pyplot", "plot")
            ax = pyplot.subplots(figsize=figure_size(len(shown)), layout="constrained")[1]
        lower, upper = np.array([(each.lower, each.upper) for each in shown]).reshape(-1, 2).T
        places, is_open = np.arange(len(shown)), np.array([not e.is_exact for e in shown], bool)
        edge = 1.05 * (np.r_[lower, upper[upper < math.inf]].max(initial=0) or 1)
        ax.barh(places, lower, color="C0", label="attained")
        if is_open.any():
            widths = (np.minimum(upper, edge) - lower)[is_open]
            style = {"fill": False, "hatch": "///", "edgecolor": "C0", "label": "not ruled out"}
            ax.barh(places[is_open], widths, left=lower[is_open], **style)
            ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
        ax.set_yticks(places, [_clipped(each.name) for each in shown], parse_math=False)
        cut = f" ({len(shown)} of {len(self)} features)" * (len(shown) < len(self))
        ax.set_xlabel(f"Largest {self._measure()}{cut}", parse_math=False)
        ax.set(xlim=(0, edge), ylim=(len(shown) - 0.4, -0.6))
        ax.spines[["top", "right"]].set_visible(False)
        return ax

    def lines(self) -> list[str]:
        """The table, and then which records count."""
        rows = [("feature", self._measure(), "attained by"), *(each._row() for each in self)]
        left, middle = (max(len(row[column]) for row in rows) for column in (0, 1))
        lines = [f"{a:<{left}}  {b:<{middle}}  {c}".rstrip() for a, b, c in rows]
        for first in self[:1]:
            lines += domain_in_words(first.assertion, first.assertion.columns.shown_names)
        return lines

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def _measure(self) -> str:
        return f"change in {compared(self[0].assertion)[0]}" if self else "change"


class _Other:
    def __repr__(self) -> str:
        return "the other model"


def figure_size(bars: int) -> tuple[float, float]:
    return 7, 1.2 + 0.25 * min(bars, DRAWN_FEATURES)


def compared(assertion: Assertion) -> list[str]:
    """What is compared, of each model. It names the class: the second may be a surprise."""
    classes, stated = assertion.model.classes, vars(assertion.stated)
    is_score = isinstance(assertion.stated, Monotone) or stated.get("tolerance") is not None
    if classes is None or not (is_score or stated.get("between")):
        return ["output" if classes is None else "label"] * len(assertion.models)
    label = classes.tolist()[-1] if stated.get("label") is None else stated["label"]
    kinds = ["probability"] if stated.get("between") else map(kind_of_score, assertion.models)
    return [f"{kind} of {plain(label)}" for kind in kinds]


def _clipped(name: str) -> str:
    return name if len(name) <= _DRAWN_LETTERS else name[: _DRAWN_LETTERS - 1] + "…"
