"""Random domains for the campaign, as plain data for the oracle and as `rs.Domain`."""

import math

import numpy as np

import robustsat as rs
from tests.oracle import INF, Ball, down, nearest, up
from tests.zoo_synthetic import pick

DOMAIN_PARTS = ("lower", "upper", "frozen", "integer", "one_hot", "categories", "free", "optional")
ROWS = 6


def random_value(rng, axis):
    """On a cut, one float beside it, a little way off, or somewhere extreme."""
    if axis.has_nan and rng.random() < 0.08:
        return math.nan
    if axis.categories:
        return float(rng.integers(axis.highest + 1))
    cut = float(pick(rng, axis.cuts or [0.0]))
    nearby = [cut + rng.normal(scale=0.2), round(cut + rng.normal(scale=0.3), 1)]
    value = pick(rng, [cut, cut, up(cut), up(cut), down(cut), *nearby, *nearby])
    if rng.random() < 0.05:
        value = pick(rng, [0.0, -0.0, 5e-324, 1.0, axis.lowest, axis.highest])
    return float(nearest(value, axis.lowest, axis.highest))


def random_domain(rng, subject, norm, count=ROWS):
    """A ball with no radius yet, and rows that are valid in it."""
    axes, ball = subject.axes, Ball(norm)
    rows = np.array([[random_value(rng, axis) for axis in axes] for _ in range(count)])
    numeric = [column for column, axis in enumerate(axes) if not axis.categories]
    if subject.bits:
        ball.integer, rows = list(numeric), rng.integers(2, size=rows.shape).astype(float)
    _fit_to_types(subject, ball, rows)
    if rng.random() < 0.4:
        return ball, rows
    if len(numeric) > 1 and rng.random() < 0.3:
        group = rng.permutation(numeric)[: rng.integers(2, 4)].tolist()
        ball.one_hot, numeric = [group], [column for column in numeric if column not in group]
        rows[:, group] = np.eye(len(group))[rng.integers(len(group), size=count)]
        part = pick(rng, [ball.free, ball.free, ball.frozen, []])
        part += group
        if rng.random() < 0.4:
            ball.may_be_empty, rows[-2:, group] = True, 0
    for column, axis in enumerate(axes):
        if column in numeric or axis.categories:
            _constrain(rng, ball, rows[:, column], column, axis)
            if axis.has_nan and column not in ball.frozen and rng.random() < 0.3:
                ball.optional.append(column)
                rows[rng.integers(1, count), column] = math.nan
    ball.unseen = bool(rng.random() < 0.8)
    return ball, rows


def _fit_to_types(subject, ball, rows):
    """Round the rows to what their table holds, and give each column a known category."""
    for column, axis in enumerate(subject.axes):
        if axis.categories and not (rows[:, column] < axis.categories).any():
            rows[0, column] = 0
    for column in subject.columns_of("float", "Float"):
        kind = np.finfo(subject.dtypes[column].lower())  # a dropped column has no limits
        rows[:, column] = rows[:, column].clip(kind.min, kind.max).astype(kind.dtype)
    for column in subject.columns_of("int", "bool"):
        rows[:, column] = np.floor(rows[:, column])
        ball.integer.append(column)
    for column in subject.columns_of("int"):
        ball.lower[column], ball.upper[column] = subject.axes[column][1:3]


def _constrain(rng, ball, cells, column, axis):
    """Perhaps restrict one column, and bring its cells into line."""
    kind = pick(rng, ["frozen", "integer", "categories", None, None, None])
    if kind == "frozen":
        ball.frozen.append(column)
    elif kind == "integer" and not axis.categories:
        ball.integer.append(column)
        cells[:] = np.trunc(cells)
    elif kind == "categories":
        known = [cell for cell in cells[:4].tolist() if cell < (axis.categories or INF)]
        ball.categories[column] = sorted({*known, 0.0})
        cells[~np.isnan(cells) & ~np.isin(cells, known)] = 0.0
    if axis.categories or kind == "categories":
        ball.free += [column] * int(rng.integers(2))
    if not axis.categories and rng.random() < 0.4 and not np.isnan(cells).all():
        other = random_value(rng, axis._replace(has_nan=False))
        ball.lower[column] = min(float(np.nanmin(cells)), other)
        ball.upper[column] = max(float(np.nanmax(cells)), other)


def stated_domain(subject, ball):
    parts = {name: getattr(ball, name) for name in DOMAIN_PARTS}
    values = subject.values
    parts["categories"] = {
        column: [values[column][int(v)] for v in allowed] if column in values else allowed
        for column, allowed in parts["categories"].items()
    }
    implied = parts["integer"] if subject.bits else subject.columns_of("bool")
    parts["integer"] = [column for column in parts["integer"] if column not in implied]
    if ball.may_be_empty:
        parts["dummies"] = parts.pop("one_hot")
    if not ball.unseen:
        return rs.Domain(**parts, unseen=False)
    return rs.Domain(**parts) if any(parts.values()) else None
