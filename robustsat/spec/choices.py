"""Categories and one-hot groups: columns that hold one of a few patterns."""

from __future__ import annotations

from collections import Counter
from itertools import chain
from typing import NamedTuple

import numpy as np

from robustsat.arrays import Bools, Floats
from robustsat.errors import InputError, LimitExceeded, abbreviate
from robustsat.spec.columns import Columns
from robustsat.spec.domain import Domain, mask_of

MAX_GROUP = 10_000  # a one-hot group takes the square of its size in bytes


class Choice(NamedTuple):
    """Columns that together hold one of a few patterns. The variable is `columns[0]`."""

    columns: list[int]
    patterns: np.ndarray  # one row for each value of the variable
    expected: str


def choices_of(domain: Domain, columns: Columns) -> list[Choice]:
    """The domain's groups and categories."""
    frozen = mask_of(domain.frozen, columns)
    stated = domain.one_hot + domain.dummies
    groups = [[columns.position(feature) for feature in group] for group in stated]
    uses = Counter(chain(*groups, map(columns.position, domain.categories or ())))
    for column, count in uses.most_common(1):
        if count > 1:
            name = columns.name(column)
            raise InputError(f"got {name} twice among groups and categories; expected it once")
    choices = []
    for number, (group, members) in enumerate(zip(stated, groups, strict=True)):
        if len(members) > MAX_GROUP:
            raise LimitExceeded(
                f"got a one-hot group of {len(members):,} features; expected at most {MAX_GROUP:,}"
            )
        if frozen[members].any() and not frozen[members].all():
            raise InputError(f"got a partly frozen one-hot group {group}; freeze all of it or none")
        if coded := [columns.name(column) for column in members if column in columns.categories]:
            raise InputError(
                f"got the categorical {abbreviate(coded)} in a one-hot group; expected 0/1 numbers"
            )
        may_be_empty = number >= len(domain.one_hot)
        expected = f"a single 1 among 0s in {abbreviate(map(columns.name, members))}"
        patterns = np.eye(len(members) + may_be_empty, len(members), dtype=np.int8)
        choices.append(Choice(members, patterns, "at most " * may_be_empty + expected))
    for feature, values in (domain.categories or {}).items():
        if columns.ignores(column := columns.position(feature)):
            continue
        patterns = np.unique(_encoded_values(values, column, columns))[:, None]
        choices.append(Choice([column], patterns, f"one of the domain's {abbreviate(values)}"))
    return choices


def within(choice: Choice, lower: Floats, upper: Floats, integer: Bools) -> Choice:
    """A choice, less the patterns that the rest of the domain forbids."""
    members, patterns, expected = choice
    valid = (lower[members] <= patterns) & (patterns <= upper[members])
    if len(members) == 1:  # a group holds only 0 and 1
        valid &= ~integer[members] | (patterns == np.floor(patterns))
    if not valid.all(axis=1).any():
        raise InputError(f"got bounds that leave no room for {expected}")
    return choice._replace(patterns=patterns[valid.all(axis=1)])


def _encoded_values(values: tuple[object, ...], column: int, columns: Columns) -> list[float]:
    known = columns.categories.get(column)
    # A list from a table may hold values that the model has not seen, but not only such values.
    takes_others = known and known.allows_unseen and any(map(known.knows, values))
    for value in () if takes_others else values:
        if not known.knows(value) if known else not isinstance(value, int | float):
            expected = f"one of {abbreviate(known.values)}" if known else "a number"
            raise InputError(
                f"got the category {value!r} for {columns.name(column)}; expected {expected}"
            )
    try:
        return [known.position(value) if known else float(value) for value in values]  # type: ignore[arg-type]
    except OverflowError:
        raise InputError(f"got a category beyond float64 for {columns.name(column)}") from None
    except ValueError as error:
        raise InputError(
            f"got the category {error} for {columns.name(column)}, which the model refuses"
        ) from None


def match(values: Floats, patterns: Floats) -> np.ndarray:
    """The position of each row among the patterns, or -1."""
    if values.shape[1] == 1:
        order = patterns[:, 0].argsort()
        guess = order.take(np.searchsorted(patterns[order, 0], values[:, 0]), mode="clip")
    else:
        guess = patterns.argmax(axis=0)[values.argmax(axis=1)]
        guess[~values.any(axis=1)] = len(patterns) - 1  # where the pattern of no 1 stands, if any
    return np.where((patterns[guess] == values).all(axis=1), guess, -1)


def is_freed(members: list[int], reaches: Floats, columns: Columns) -> bool:
    """Do the L∞ entries of a category, or of a group's members, let it take any value?"""
    reach, relative = reaches[:, :, members]
    known = columns.categories.get(members[0])
    if np.isinf(reach).all(axis=0).any() or (len(members) > 1 and (reach >= 1).all()):
        return True
    if len(members) > 1 and ((reach >= 1).any() or (relative >= 1).any()):
        raise InputError(
            f"got radii that let only some of {abbreviate(map(columns.name, members))} flip; "
            "expected '<>' for a one-hot group that may change, or radii below 1"
        )
    if known and not known.are_numbers and (reach.any() or relative.any()):
        raise InputError(
            f"got a radius for {columns.name(members[0])}, whose categories are text; "
            "expected '<>' to let it change, or '' to keep it"
        )
    return False


def in_order(column: int, listed: Choice | None, columns: Columns) -> tuple[Choice, Floats]:
    """A numeric category with its patterns in the order of their values, and those values."""
    known = columns.categories.get(column)
    if listed is None:
        assert known is not None
        expected = f"one of {abbreviate(known.values)}, since a radius counts from a known category"
        listed = Choice([column], np.arange(len(known.values), dtype=float)[:, None], expected)
    values = (known.at(listed.patterns[:, 0]) if known else listed.patterns[:, 0]).astype(float)
    order = values.argsort()
    return listed._replace(patterns=listed.patterns[order]), values[order]
