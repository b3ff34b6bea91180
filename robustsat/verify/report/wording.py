"""Threats, domains and properties in words, with all that bears on their meaning."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from robustsat.models.probability import thresholds_of
from robustsat.query import Model
from robustsat.query.assertion import Assertion
from robustsat.spec.columns import Columns
from robustsat.spec.domain import Domain
from robustsat.spec.dtypes import FLOAT64, by_column
from robustsat.spec.properties import Agrees, Increasing, Independent, Monotone, Predicts
from robustsat.spec.space import Space
from robustsat.spec.stated import per_feature
from robustsat.spec.threats import Budgeted, Threat
from robustsat.verify.report.tally import Subject, fixed_in_words
from robustsat.verify.report.text import listed, quoted
from robustsat.verify.results import plain
from robustsat.verify.rulings import compared

Statements = dict[str, list[str]]  # sentences, without their full stops, under headings

_MOST_NAMED = 8  # more features than this that share the commonest rule are "every other"
_STAYS = "may not change"
_DIRECTIONS = {"": (0, 0), "<": (math.inf, 0), ">": (0, math.inf), "<>": (math.inf, math.inf)}
_NORMS = {"linf": "L∞", "hamming": "Hamming", "l1": "L1", "l2": "L2"}
_BUDGETS = {  # without weights, and with them
    "hamming": (
        "Up to {} of the features may change, each to any valid value",
        "Features may change to any valid value, while the costs add up to at most {}",
    ),
    "l1": (
        "The sizes of all moves may add up to {}",
        "The costs of all moves may add up to {}",
    ),
    "l2": (
        "The squared moves may add up to the square of {}",
        "The squared costs of all moves may add up to the square of {}",
    ),
}


def threat_title(threat: Threat) -> str:
    """
    >>> import robustsat as rs
    >>> threat_title(rs.Hamming(2) & rs.Linf("5%"))
    'Hamming radius 2 within L∞ radius 5%'
    """
    norm = _NORMS[threat.norm]
    if isinstance(threat, Budgeted):
        title = f"{'Weighted ' * bool(threat.weights)}{norm} radius {plain(threat.radius)}"
        return f"{title} within {threat_title(threat.box)}" if threat.box else title
    if threat.is_by_feature:
        return f"{norm} radii by feature"
    if threat.radius in _DIRECTIONS:
        return f"{norm}: features {_reach(threat.radius)}"
    return f"{norm} radius {plain(threat.radius)}"


def audit_statements(subject: Subject) -> Statements:
    threat, space, names = subject.threat, subject.space, subject.names
    box = threat.box if isinstance(threat, Budgeted) else threat
    domain = threat.domain or Domain()
    if box and box is not threat:
        domain = domain.meet(box.domain or Domain(), space.columns)
    statements = {
        "Attack": [_attack(threat, space)],
        "Limits": _limits(box, space, names) if box and (box.is_by_feature or space.costs) else [],
        "Costs": _costs(space, names) if isinstance(threat, Budgeted) and threat.weights else [],
        "Frozen": [f"{listed(frozen)} {_STAYS}"] if (frozen := _where(space.frozen, names)) else [],
        "Categories": list(_categories(subject, space, domain)),
        "Missing values": list(_missing(space, names)),
        "Valid records": list(_domain(domain, space.columns, names)),
        "Attackers": list(_attackers(subject)),
        "Wrong means": list(_wrong(subject)),
        "Cut-off": list(_cut_offs(subject.model, subject.target, "target")),
        "Row type": _row_type(space.columns, names),
        "Model’s file": _omitted(subject.omitted),
    }
    return {heading: lines for heading, lines in statements.items() if lines}


def property_title(assertion: Assertion, names: Sequence[str], target_name: str | None) -> str:
    stated = assertion.stated
    if isinstance(stated, Monotone | Independent):
        features = listed(_named(stated.features, assertion.columns, names))
        link = "in" if isinstance(stated, Monotone) else "of"
        return f"{type(stated).__name__} {link} {features}"
    if isinstance(stated, Predicts):
        return f"Predicts {quoted(stated.label)}"
    return f"Agrees with {target_name or 'the other model'}"


def property_statements(
    assertion: Assertion, names: Sequence[str], target_name: str | None,
    omitted: Mapping[str, Any] | None,
) -> Statements:  # fmt: skip
    columns = assertion.columns
    rules = list(_domain(assertion.domain or Domain(), columns, names))
    records = ["Every record that the model accepts" + " and that meets these rules" * bool(rules)]
    odd = {"missing values": assertion.missing, "unseen categories": assertion.unseen}
    for kind, found in odd.items():
        if found:
            rules.append(f"That includes {kind} in {listed(_named(found, columns, names))}")
    statements = {
        "Property": [claim(assertion, names, target_name)],
        "Covers": records + rules,
        "Cut-off": list(_cut_offs(assertion.model, assertion.target, "other model")),
        "Row type": _row_type(columns, names),
        "Model’s file": _omitted(omitted),
    }
    return {heading: lines for heading, lines in statements.items() if lines}


def claim(assertion: Assertion, names: Sequence[str], target_name: str | None) -> str:
    """What a property says, in one sentence."""
    is_limited = bool(assertion.domain and assertion.domain.stated())
    return bare_claim(assertion, names, target_name) + ", within the stated domain" * is_limited


def bare_claim(assertion: Assertion, names: Sequence[str], target_name: str | None) -> str:
    """For a text that goes on to name the domain."""
    stated, score = assertion.stated, compared(assertion)[0]
    if isinstance(stated, Predicts):
        return f"Every record gets the label {quoted(stated.label)}"
    if isinstance(stated, Monotone):
        raised = listed(_named(stated.features, assertion.columns, names), "or")
        effect = "lowers" if isinstance(stated, Increasing) else "raises"
        slack = f" by more than {plain(stated.tolerance)}" if stated.tolerance else ""
        return f"Raising {raised}, with all else the same, never {effect} the {score}{slack}"
    assert isinstance(stated, Agrees | Independent)
    if isinstance(stated, Agrees):
        pair = f"On every record, the model and {target_name or 'the other model'}"
    else:
        varying = set(map(assertion.columns.position, stated.features))
        for members, _, _ in assertion.space.choices:  # a member stands for its group
            varying.update(members if varying & set(members) else ())
        pair = (
            f"Two records that differ only in {listed((names[c] for c in sorted(varying)), 'or')}"
        )
        if stated.between:
            low, high = map(plain, stated.between)
            ends = f"at most {low} for one and at least {high} for the other"
            return f"{pair} never get a {score} of {ends}"
    if stated.tolerance is None:
        return f"{pair} have the same label"
    return f"{pair} differ by at most {plain(stated.tolerance)} in the {score}"


def _attack(threat: Threat, space: Space) -> str:
    if isinstance(threat, Budgeted):
        words = _BUDGETS[threat.norm][bool(threat.weights)].format(plain(threat.radius))
        words += ", within these limits" * bool(threat.box)
    elif threat.is_by_feature:
        words = "All features may change at once, within these limits"
    elif _reach(threat.radius) == _STAYS:
        words = "No feature may change"
    else:
        words = f"Every feature {_reach(threat.radius)}, all at once"
    has_exceptions = bool((space.frozen | space.nominal).any())
    return f"{words} ({_NORMS[threat.norm]}){', except as stated below' * has_exceptions}"


def _limits(box: Threat, space: Space, names: Sequence[str]) -> list[str]:
    """A category goes by what the whole threat lets it do, which its own entry may not show."""
    rules = list(map(_reach, per_feature(box.radius, space.columns, 0.0, "radii")))
    for column in np.flatnonzero(space.nominal).tolist():
        if column not in space.ladders:
            rules[column] = _reach("<>")
    return _by_rule(_unless_held(rules, space), names)


def _unless_held(rules: list[str], space: Space) -> list[str]:
    return [rule if moves else _STAYS for rule, moves in zip(rules, space.movable, strict=True)]


def _reach(entry: Any) -> str:
    down, up = _DIRECTIONS.get(entry) or (entry if isinstance(entry, tuple) else (entry, entry))
    if down == up:
        ends = {0: _STAYS, math.inf: "may take any valid value"}
        return ends.get(up) or f"may move {_amount(up)} either way"
    if down and up:
        return f"may fall {_amount(down)} or rise {_amount(up)}"
    return f"may only {'fall' if down else 'rise'}, {_amount(down or up)}"


def _amount(amount: float | str) -> str:
    if isinstance(amount, str):
        return f"by up to {amount} of its size"
    return "by any amount" if amount == math.inf else f"by up to {plain(amount)}"


def _costs(space: Space, names: Sequence[str]) -> list[str]:
    assert space.costs is not None
    weights = zip(*space.costs.weights.tolist(), space.costs.flat.tolist(), strict=True)
    return _by_rule(_unless_held([_cost(*each) for each in weights], space), names)


def _cost(down: float, up: float, is_flat: bool) -> str:
    def of(way: str, weight: float) -> str:
        if weight in (0, math.inf):
            return f"may not {way}" if weight else f"may {way} at no cost"
        return f"may {way} at a cost of {plain(weight)}{'' if is_flat else ' per unit'}"

    return of("change", up) if down == up else f"{of('fall', down)}, and {of('rise', up)}"


def _categories(subject: Subject, space: Space, domain: Domain) -> Iterator[str]:
    names, columns = subject.names, space.columns
    if fixed := subject.fixed:
        yield fixed_in_words(fixed)
    changing = space.nominal & space.movable
    changing[[column for column in columns.categories if columns.ignores(column)]] = False
    changing[list(space.ladders)] = False
    is_free = changing & (space.costs is None or (space.costs.weights == 0).all(axis=0))
    if free := _where(is_free, names):
        yield f"Free to become any valid category, at no cost: {', '.join(free)}"
    if paid := _where(changing & ~is_free, names):
        yield f"A new value of a category, or of a whole group, is one change: {', '.join(paid)}"
    if not domain.unseen:
        yield "No category becomes one that the model was not fitted on, unless it is listed below"
    elif any(
        changing[column] and known.allows_unseen for column, known in columns.categories.items()
    ):
        yield "Where no values are listed, that may be one that the model was not fitted on"


def _missing(space: Space, names: Sequence[str]) -> Iterator[str]:
    if optional := [names[column] for column in space.optional.tolist()]:
        yield f"May be blanked, or filled with any valid value: {', '.join(optional)}"
        if space.costs:
            yield "That costs nothing" if space.costs.power else "That is one change, and costs 1"
    if space.columns.allows_nan.sum() > len(optional):
        yield f"No {'other ' * bool(optional)}field is blanked, or filled where it is missing"


def _domain(domain: Domain, columns: Columns, names: Sequence[str]) -> Iterator[str]:
    whole = set(map(columns.position, domain.integer))
    bounds = enumerate(zip(*(ends.tolist() for ends in domain.bounds(columns)), strict=True))
    numbers = [
        "" if column in columns.categories else _numbers(low, high, column in whole)
        for column, (low, high) in bounds
    ]
    yield from ["Every feature is 0 or 1"] * columns.bits + _by_rule(numbers, names)
    for feature, values in (domain.categories or {}).items():
        yield f"{names[columns.position(feature)]} is {listed(map(quoted, values), 'or')}"
    for amount, groups in (("Exactly", domain.one_hot), ("At most", domain.dummies)):
        for group in groups:
            members = listed(_named(group, columns, names))
            yield f"{amount} one of {members} is 1, and the others are 0"


def _numbers(low: float, high: float, is_whole: bool) -> str:
    ends = [
        f"at {end} {plain(n)}" for end, n in (("least", low), ("most", high)) if abs(n) < math.inf
    ]
    span = f"from {plain(low)} to {plain(high)}" if len(ends) == 2 else "".join(ends)
    parts = ["a whole number"] * is_whole + [span] * bool(span)
    return f"must be {', '.join(parts)}" if parts else ""


def _attackers(subject: Subject) -> Iterator[str]:
    if attackers := subject.aim.attackers:
        yield f"Only rows of these classes move: {', '.join(map(quoted, attackers))}"
        yield "Any other row counts as robust unless it is wrong as it stands"


def _wrong(subject: Subject) -> Iterator[str]:
    held_to = "the row’s true label" if subject.labelled else "the row’s own prediction"
    if subject.target:
        target = f"its target {subject.target_name}" if subject.target_name else "its target"
        yield f"The model and {target} give different labels to the same point"
    elif subject.tolerance is not None:
        yield f"The output is more than {plain(subject.tolerance)} from {held_to}"
    else:
        yield f"The prediction differs from {held_to}"
    if into := subject.aim.into:
        yield f"Only these predictions count as wrong: {', '.join(map(quoted, into))}"
    if not (subject.labelled or subject.target):
        yield "No labels were given, so a robust row is stable but need not be right"


def _cut_offs(model: Model, target: Model | None, other: str) -> Iterator[str]:
    for name, side in (("model", model), (other, target)):
        for threshold in thresholds_of(side).values():
            assert side is not None and side.classes is not None
            yield (
                f"The {name} decides at the cut-off {threshold!r}: it predicts "
                f"{quoted(side.classes.tolist()[1])} where that has at least this probability"
            )


def _row_type(columns: Columns, names: Sequence[str]) -> list[str]:
    kinds = list(by_column(columns.dtype, len(columns)))
    if len(set(kinds)) > 1:
        return _by_rule([f"must come as {kind}" for kind in kinds], names)
    return [] if columns.dtype == FLOAT64 else [f"The verdicts are about {kinds[0]} rows"]


def _omitted(options: Mapping[str, Any] | None) -> list[str]:
    stated = [f"{key} = {plain(value)}" for key, value in (options or {}).items()]
    return [f"It was read with {listed(stated)}, which it does not record"] if stated else []


def _by_rule(rules: Sequence[str], names: Sequence[str]) -> list[str]:
    """A sentence for each distinct rule, which names its features. "" is no rule."""
    sharing: dict[str, list[str]] = {}
    for name, rule in zip(names, rules, strict=True):
        sharing.setdefault(rule, []).append(name)
    commonest, rest = max(sharing, key=lambda rule: len(sharing[rule])), []
    if len(sharing) == 1 and len(names) > 1:
        sharing[commonest] = ["Every feature"]
    elif len(sharing[commonest]) > _MOST_NAMED and "" not in sharing:
        del sharing[commonest]
        stays = commonest == _STAYS
        rest = ["No other feature may change" if stays else f"Every other feature {commonest}"]
    sharing.pop("", None)
    return [
        f"{listed(named)} {rule.replace('its size', 'their size') if named[1:] else rule}"
        for rule, named in sharing.items()
    ] + rest


def _named(features: Iterable[Any], columns: Columns, names: Sequence[str]) -> list[str]:
    return [names[columns.position(feature)] for feature in features]


def _where(mask: np.ndarray, names: Sequence[str]) -> list[str]:
    return [names[column] for column in np.flatnonzero(mask).tolist()]
