"""The TOML file that states a threat by column name."""

from __future__ import annotations

import tomllib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from functools import reduce
from operator import and_
from pathlib import Path
from typing import Any

import numpy as np

from robustsat.errors import InputError, abbreviate
from robustsat.files import read_bytes
from robustsat.inputs.names import Names
from robustsat.spec.columns import Columns
from robustsat.spec.space import Space
from robustsat.spec.threats import NORMS, Budgeted, Domain, Linf, Threat

Matcher = Callable[[Any], int | str]
MAX_THREAT_BYTES = 2**24
THREAT_KEYS = [*NORMS, "radii", "weights", "domain"]
DOMAIN_KEYS = [*(item.name for item in fields(Domain)), "from_data"]


@dataclass(frozen=True)
class StatedThreat:
    """A threat as flags and a file state it, before its names are matched to a model's."""

    balls: dict[str, Any] = field(default_factory=dict)  # the radius of each norm
    radii: dict[str, Any] = field(default_factory=dict)  # exceptions to that of linf
    weights: dict[str, Any] = field(default_factory=dict)
    domain: dict[str, Any] = field(default_factory=dict)
    path: Path | None = None
    data_path: Path | None = None  # of the table that the domain is read from
    records: np.ndarray | None = None  # of that table, in the model's order

    @property
    def paths(self) -> list[Path | None]:
        return [self.path, self.data_path]

    def with_flags(self, flags: dict[str, Any]) -> StatedThreat:
        """Flags replace a file's ball. If that is a budget in a box, each replaces its own part."""
        if not flags:
            return self
        is_kept = len(self.balls) == 2 and len(flags) == 1
        kept = {n: r for n, r in self.balls.items() if (n == "linf") != ("linf" in flags)}
        return replace(self, balls=(kept if is_kept else {}) | flags)

    def threat(self, names: list[str], by_name: bool, columns: Columns | None = None) -> Threat:
        """Features are given by name if the model knows these names, and else by position.

        Beside radii by column, the one for all the others leaves out the categories of `columns`.
        """
        domain, feature = self.domain_for(names, by_name), matcher(names, by_name)
        weights = _keyed(self.weights, feature)
        parts = [
            threat_class(self.balls[norm], domain, weights=weights)
            for norm, threat_class in NORMS.items()
            if norm in self.balls and issubclass(threat_class, Budgeted)
        ]
        if weights and not parts:
            raise InputError("got [weights] without a budget; expected hamming, l1 or l2")
        if self.radii or "linf" in self.balls:
            box = Linf(self._reach(len(names), feature, domain, columns), domain)
            return reduce(and_, [*parts, box])
        if not parts:
            raise InputError("expected a ball: --linf, --hamming, --l1 or --l2, or one in --threat")
        return reduce(and_, parts)

    def _reach(
        self, count: int, feature: Matcher, domain: Domain | None, columns: Columns | None
    ) -> Any:
        radius = self.balls.get("linf", 0.0)
        if not self.radii:
            return radius
        if isinstance(radius, list):
            raise InputError("got [radii] with another ball; expected one number for linf")
        numeric = ~Space.of(Linf(0, domain), columns).nominal if columns else np.ones(count)
        others = map(feature, np.flatnonzero(numeric).tolist() if radius else ())
        return dict.fromkeys(others, radius) | _keyed(self.radii, feature)

    def domain_for(self, names: list[str], by_name: bool) -> Domain | None:
        feature = matcher(names, by_name)
        stated = dict(self.domain)
        for key, value in self.domain.items():
            if key in ("frozen", "integer", "free", "optional"):
                stated[key] = [feature(name) for name in _listed(value, key)]
            elif key in ("one_hot", "dummies"):
                stated[key] = [list(map(feature, _listed(g, key))) for g in _listed(value, key)]
            elif isinstance(value, Mapping):
                stated[key] = _keyed(value, feature)
        if self.records is not None:
            table = {feature(column): cells for column, cells in enumerate(self.records.T)}
            return Domain.from_data(table, **stated)
        return Domain(**stated) if stated else None


def read_threat(path: Path) -> StatedThreat:
    try:
        if "check" in (document := read_toml(path)):
            raise InputError("got the spec of a sign-off; expected the threat's keys of one check")
        return threat_from_table(document, path)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a threat file: {error}") from error


def read_toml(path: Path) -> dict[str, Any]:
    return tomllib.loads(read_bytes(path, MAX_THREAT_BYTES).decode("utf-8-sig"))


def threat_from_table(document: dict[str, Any], path: Path) -> StatedThreat:
    """The keys of a threat, which stand in the file at `path`."""
    refuse_unknown(document, THREAT_KEYS)
    radii, weights, domain = (_table(document, key) for key in ("radii", "weights", "domain"))
    refuse_unknown(domain := dict(domain), DOMAIN_KEYS)
    balls = {norm: document[norm] for norm in NORMS if norm in document}
    if len(budgets := [norm for norm in balls if norm != "linf"]) > 1:
        raise InputError(f"got the budgets {abbreviate(budgets)}; expected one, with any linf")
    for norm in [norm for norm, radius in balls.items() if isinstance(radius, dict)]:
        raise InputError(f"got a table for {norm}; put columns under [radii] or [weights]")
    if not isinstance(data := domain.pop("from_data", None), str | None):
        raise InputError(f"got from_data = {data!r:.60}; expected the path of a table")
    data_path = None if data is None else path.parent / data
    return StatedThreat(balls, radii, weights, domain, path, data_path)


def refuse_unknown(table: dict[str, Any], known: Collection[str]) -> None:
    # A misspelt key must not silently leave the attacker weaker or stronger.
    for key in [key for key in table if key not in known][:1]:
        near = "".join(f" (did you mean {k!r}?)" for k in get_close_matches(key, known, 1, 0.75))
        expected = abbreviate(known, len(known))
        raise InputError(f"got the key {key!r:.60}{near}; expected one of {expected}")


def _table(document: dict[str, Any], key: str) -> dict[str, Any]:
    table = document.get(key, {})
    if not isinstance(table, dict):
        raise InputError(f"got {key} = {table!r:.60}; expected the table [{key}]")
    return table


def _listed(value: Any, key: str) -> list[Any]:
    if not isinstance(value, list):
        raise InputError(f"got {value!r:.60} in the domain's {key}; expected a list of columns")
    return value


def _keyed(values: Mapping[str, Any], feature: Matcher) -> dict[Any, Any]:
    keyed = {feature(name): value for name, value in values.items()}
    if len(keyed) < len(values):
        raise InputError(f"got one column twice among {abbreviate(values)}")
    return keyed


def matcher(names: list[str], by_name: bool, where: str = "the threat") -> Matcher:
    known, positions = Names(names), {str(position): position for position in range(len(names))}

    def feature(name: Any) -> int | str:
        found = known.find(name) if isinstance(name, str) else []
        position = found[0] if len(found) == 1 else positions.get(str(name))
        if position is None:
            raise InputError(
                f"got the column {name!r:.60} in {where}; expected one of {abbreviate(names)}"
            )
        return names[position] if by_name else position

    return feature
