"""Every kind of model as a black box for the oracle, beside what `rs.load` made of it."""

import copy
import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

import robustsat as rs
from robustsat.models.probability import probability_of
from tests import zoo_boosters, zoo_onnx, zoo_pairs, zoo_sklearn, zoo_steps, zoo_wrappers
from tests.oracle import Axis, down, find_cuts, up
from tests.zoo_synthetic import CUTS, LARGEST, LEAVES, Synthetic, concept, pick

BIT = Axis([down(1)], 0.0, 1.0)  # its two cells start at 0 and at 1
FORESTS = (
    DecisionTreeClassifier, RandomForestClassifier, ExtraTreesClassifier, BaggingClassifier,
    rs.GrootTree, rs.GrootForest,
)  # fmt: skip
THRESHOLDS = FixedThresholdClassifier, TunedThresholdClassifierCV
MARGINS = [
    ((xgboost.XGBModel, xgboost.Booster), "predict", {"output_margin": True}),
    ((lightgbm.LGBMModel, lightgbm.Booster), "predict", {"raw_score": True}),
    (catboost.CatBoost, "predict", {"prediction_type": "RawFormulaVal"}),
    (
        (GradientBoostingClassifier, HistGradientBoostingClassifier, AdaBoostClassifier),
        "decision_function",
        {},
    ),
    (rs.RobustBoostClassifier, "decision_function", {}),
]


class Subject(NamedTuple):
    """A category is the position of its value in the oracle's rows, and the value in the user's."""

    model: object  # loaded
    predict: Callable  # the model's own, on the oracle's rows
    axes: list
    values: dict  # the values of each categorical column
    target: object = None  # with one, `predict` says where the two differ
    bits: bool = False
    dtypes: tuple = ()  # of each column, unless all numbers are float64
    as_table: Callable = np.asarray  # gives rows those types
    scores: Callable = None  # the real ones, a column for each label; with a target, then its too
    probability: Callable = None  # the real one of the second class, if there are two

    def user_rows(self, rows):
        return self.as_table(_with_values(rows, self.values))

    def user_point(self, row):
        """A list carries no type, so the model has to know it."""
        point = _with_values([row], self.values)[0]
        return point.tolist() if self.dtypes else point

    def has_known_categories(self, rows):
        """A table with no known category in some column is refused."""
        return all(any(row[c] < self.axes[c].categories for row in rows) for c in self.values)

    def columns_of(self, *kinds):
        return [c for c, dtype in enumerate(self.dtypes) if dtype.startswith(kinds)]

    def oracle_row(self, row):
        def number(column, cell):
            if column not in self.values or pd.isna(cell):
                return float(cell)
            known = self.values[column]  # an unseen value comes last
            return float(known.index(cell) if cell in known else len(known) - 1)

        return [number(column, cell) for column, cell in enumerate(row)]


def _with_values(rows, values):
    if not values:
        return np.array(rows, dtype=float)
    table = np.array(rows, dtype=object)
    for column, known in values.items():
        positions = np.nan_to_num(table[:, column].astype(float), nan=-1).astype(int)
        table[:, column] = np.array([*known, np.nan], dtype=object)[positions]
    return table


def _like(X, table, values):
    """Rows in the kind of table that the model was fitted on."""
    if not isinstance(X, pd.DataFrame):
        return table.astype(float)
    frame = {}
    for column, (name, dtype) in enumerate(X.dtypes.items()):
        cells = table[:, column]
        if isinstance(dtype, pd.CategoricalDtype):
            extra = [v for v in values.get(column, ()) if v not in dtype.categories]
            used = [v for v in extra if (cells == v).any()]
            frame[name] = pd.Categorical(cells, [*dtype.categories, *used])
        else:
            is_text = any(isinstance(value, str) for value in values.get(column, ()))
            frame[name] = pd.Series(cells, dtype=object if is_text else float)
    return pd.DataFrame(frame)


def _typed(X, dtypes, values, table):
    """The same in other types. A column of whole numbers only ever gets whole ones to judge."""
    table = _like(X, table, values)
    if not dtypes:
        return table
    frame = pd.DataFrame(table)
    for name, dtype in zip(frame, dtypes, strict=True):
        if dtype != "object":
            is_float = dtype.lower().startswith("float")
            with np.errstate(all="ignore"):
                frame[name] = (frame[name] if is_float else np.floor(frame[name])).astype(dtype)
    is_array = table is not frame and isinstance(X, np.ndarray) and len(set(dtypes)) == 1
    return frame.to_numpy() if is_array and dtypes[0].islower() else frame


def _draw_dtypes(rng, X, values):
    """One type for all numbers, or one for each."""
    shared = pick(rng, ["float32", "float32", "float16", "int64", "int8", None, None, None])
    kinds = ["float32", "float32", "float64", "Float32", "int64", "int8", "bool"]
    if values and isinstance(X, np.ndarray):
        return ("float32",) * X.shape[1]
    return tuple("object" if c in values else shared or pick(rng, kinds) for c in range(X.shape[1]))


def _methods(model, is_regressor):
    """The model's finest scores, and its predictions. A bare booster follows its wrapper."""
    if isinstance(model, xgboost.Booster | lightgbm.Booster):

        def scores(rows):
            if isinstance(model, xgboost.Booster):
                rows = xgboost.DMatrix(rows, enable_categorical=True, nthread=1)
            return model.predict(rows)

        def labels(rows):
            shares = scores(rows)
            if shares.ndim > 1:
                return shares.argmax(axis=1)
            is_softmax = "multi:softmax" in getattr(model, "save_config", str)()
            return (shares if is_softmax else shares > 1 - shares).astype(int)

        return scores, scores if is_regressor else labels
    if isinstance(model, catboost.CatBoost) and not is_regressor:
        kinds = ("RawFormulaVal", "Class")
        return [partial(model.predict, prediction_type=kind) for kind in kinds]
    return zoo_wrappers.finest_scores(model), model.predict


def probabilities(model, table):
    """The real `predict_proba`. A bare booster follows its wrapper."""
    if isinstance(model, xgboost.Booster | lightgbm.Booster):
        second = _methods(model, True)[0](table)
        return np.column_stack([1 - second, second])
    if not hasattr(model, "predict_proba"):
        return model.predict(table, prediction_type="Probability")
    return model.predict_proba(table)


def real_scores(model):
    """How to get a two-class booster's margins or a forest's probabilities, for each label."""
    if isinstance(model, zoo_pairs.Pair):
        return lambda X: np.hstack([real_scores(side.model)(side.table(X)) for side in model])
    if isinstance(model, GridSearchCV | FrozenEstimator):
        return real_scores(getattr(model, "best_estimator_", model.estimator))
    if isinstance(model, zoo_onnx.Deployed):
        return model.scores
    if isinstance(model, THRESHOLDS):
        return real_scores(_behind_threshold(model))
    if _is_forest(model):
        return model.predict_proba
    last = _last_step(model)
    for kinds, method, options in MARGINS:
        if isinstance(last, kinds):
            return partial(_both_margins, partial(getattr(model, method), **options), last)
    return None


def _behind_threshold(model):
    return getattr(model, "estimator_", model.estimator)


def _last_step(model):
    return _last_step(model[-1]) if isinstance(model, Pipeline) else model


def _is_forest(model):
    return isinstance(_last_step(model), FORESTS)


def _both_margins(margin, model, table):
    if isinstance(model, xgboost.Booster):
        table = xgboost.DMatrix(table, enable_categorical=True, nthread=1)
    second = margin(table)
    if getattr(model, "boosting_type", None) == "rf":  # LightGBM takes the sigmoid of the mean
        second = second / model.n_iter_
    return np.column_stack([-second, second])


def at_a_cutoff(rng, model, X, loaded):
    """The cut-off is a probability that some row has, or is beside one, in either precision."""
    attained = rng.choice(probabilities(model, X)[:, 1])
    beside = [np.nextafter(attained, attained.dtype.type(end)) for end in (0, 1)]
    choices = [attained, attained, *beside, up(float(attained)), down(float(attained))]
    threshold = min(max(float(pick(rng, choices)), 0.0), 1.0)

    def decide(table):
        return loaded.classes[(probabilities(model, table)[:, 1] >= threshold).astype(int)]

    return rs.load(loaded, threshold=threshold), decide


def as_a_probability(rng, model, X, loaded):
    """The regressor that `output_range` makes of a classifier."""
    column = int(rng.integers(len(loaded.classes)))
    regressor = probability_of(loaded, loaded.classes[column])
    return regressor, lambda table: probabilities(model, table)[:, column]


def _load(model):
    return rs.load(model.proto if isinstance(model, zoo_onnx.Deployed) else model)


def _with_scores(subject, model, call, decide):
    classes = subject.model.classes
    if classes is None:
        return subject._replace(scores=partial(call, decide))
    real = subject.model.has_score and real_scores(model)
    if real and (len(classes) == 2 or _is_forest(model)):
        subject = subject._replace(scores=partial(call, real))
    both = partial(call, partial(probabilities, model))
    return (
        subject._replace(probability=lambda rows: both(rows)[:, 1])
        if len(classes) == 2
        else subject
    )


def fitted(make, rng, typed=False, view=None):
    """Only the description of the inputs comes from the loaded model.

    A `view` gives another loaded model and its real predictions, in place of `predict`.
    """
    model, X = make(rng)
    loaded = model.loaded if isinstance(model, zoo_pairs.Pair) else _load(model)
    columns = loaded.columns
    values = {
        column: [*known.values, *[known.unseen] * known.allows_unseen]
        for column, known in columns.categories.items()
    }
    scores, decide = _methods(model, loaded.classes is None)
    if view:
        loaded, decide = view(rng, model, X, loaded)
        scores = scores if make in zoo_wrappers.MODELS.values() else partial(probabilities, model)

    def call(method, rows):
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):  # unseen values
            table = _typed(X, dtypes, values, _with_values(rows, values))
            return np.reshape(method(table), (len(rows), -1))

    subject = Subject(loaded, lambda rows: call(decide, rows)[:, 0], [], values)
    subject = _with_scores(subject, model, call, decide)
    scores = real_scores(model) if subject.scores and loaded.classes is not None else scores
    contexts = np.array([subject.oracle_row(row) for row in np.asarray(X, dtype=object)])
    dtypes = ()
    while typed and not subject.dtypes:
        dtypes, plain = _draw_dtypes(rng, X, values), np.nan_to_num(contexts[:1])
        with suppress(TypeError, ValueError, catboost.CatBoostError):  # the library refuses them
            call(decide, plain)
            subject = subject._replace(dtypes=dtypes, as_table=partial(_typed, X, dtypes, values))
    if typed:
        table = subject.user_rows(plain)
        stated = table.dtype if isinstance(table, np.ndarray) else list(table.dtypes)
        subject = subject._replace(model=rs.load(loaded, dtype=stated))
        columns = subject.model.columns
    ends = list(zip(columns.lower.tolist(), columns.upper.tolist(), strict=True))
    whole = subject.columns_of("int", "bool")
    for column in whole:
        ends[column] = (0.0, 1.0) if dtypes[column] == "bool" else (-100.0, 100.0)
        contexts[:, column] = np.nan_to_num(contexts[:, column]).clip(*ends[column])
    lines = {
        column: np.clip([*_landmarks(contexts[:, column]), *ends[column]], *ends[column]).tolist()
        for column in range(len(columns))
        if column not in values
    }

    def axis(column, cuts):
        has_nan = bool(columns.allows_nan[column]) and column not in whole
        if column not in values:
            # Rounded down, the training rows no longer pass through each split, so list these.
            steps = [
                down(k)
                for k in range(-2, 4)
                if column in whole and ends[column][0] < k <= ends[column][1]
            ]
            return Axis(sorted({*cuts[column], *steps}), *ends[column], has_nan)
        last, known = len(values[column]) - 1, len(columns.categories[column].values)
        is_listed = columns.categories[column].whole_numbers or columns.ignores(column)
        numbers = () if any(isinstance(v, str) for v in values[column]) else tuple(values[column])
        return Axis(
            [down(k + 1) for k in range(last)],
            0,
            last,
            has_nan,
            known,
            numbers,
            last == known and not is_listed,
        )

    # A cut may show only in a combination of cells that no training row has, so look twice.
    cuts = find_cuts(partial(call, scores), contexts, lines)
    contexts = np.column_stack([rng.choice(axis(c, cuts).samples(), 200) for c in range(len(ends))])
    lines = {c: [*lines[c], *found, *map(up, found)] for c, found in cuts.items()}
    more = find_cuts(partial(call, scores), contexts, lines)
    cuts = {column: sorted({*found, *more[column]}) for column, found in cuts.items()}
    return subject._replace(axes=[axis(column, cuts) for column in range(len(ends))])


def _landmarks(cells):
    """Zero and one are common sentinels, so they and their surroundings are looked at too."""
    seen = np.unique(cells[~np.isnan(cells)])
    around = [v for s in (0.0, 1.0) for v in (s - 1e-3, down(s), s, up(s), s + 1e-3)]
    return [*seen[:: math.ceil(len(seen) / 16)].tolist(), *around]


def groot(rng, forest, classes=None):
    X = zoo_sklearn.numbers(rng)
    options = {"max_depth": 3, "attack_model": 0.02, "random_state": int(rng.integers(2**31))}
    model = rs.GrootForest(n_estimators=4, **options) if forest else rs.GrootTree(**options)
    return model.fit(X, zoo_sklearn.targets(rng, X, classes or int(rng.integers(2, 4)))), X


def robust_booster(rng, data, classes):
    options = {"max_depth": 2, "attack_model": 0.02, "learning_rate": 0.5}
    kind = rs.RobustBoostClassifier if classes else rs.RobustBoostRegressor
    return zoo_sklearn.fitted(kind(4, **options), data, classes)(rng)


def synthetic(leaves, classes, rng, **shape):
    return _plainly(Synthetic(rng, leaves, classes, **shape))


def _plainly(model):
    axes = [Axis(model.cuts(c), -LARGEST, LARGEST, True) for c in range(model.features)]
    scores = model.scores if len(model.base) == 1 else None
    return Subject(model.ensemble(), model.predict, axes, {}, scores=scores)


def boolean(rng, n=None):
    model = concept(rng, n or int(rng.integers(1, 8)))

    def scores(rows):
        return np.outer(model.predict(rows), [-1.0, 1.0])

    return Subject(model, model.predict, [BIT] * model.n, {}, bits=True, scores=scores)


def against(ours, theirs):
    """One subject as the target of another."""
    bits = ours.bits or theirs.bits

    def axis(a, b):
        low, high = max(a.lowest, b.lowest), min(a.highest, b.highest)
        cuts = sorted({cut for cut in (*a.cuts, *b.cuts) if low <= cut < high})
        return BIT if bits else Axis(cuts, low, high, a.has_nan and b.has_nan, *a[4:])

    def differ(rows):
        return ours.predict(rows) != theirs.predict(rows)

    def scores(rows):
        return np.hstack([ours.scores(rows), theirs.scores(rows)], dtype=float)

    axes = list(map(axis, ours.axes, theirs.axes))
    both = Subject(ours.model, differ, axes, ours.values, theirs.model, bits)
    is_alike = np.array_equal(*(getattr(side.model, "classes", [0, 1]) for side in (ours, theirs)))
    has_scores = is_alike and ours.bits == theirs.bits and ours.scores and theirs.scores
    return both._replace(scores=scores) if has_scores else both


def pair(first, second, rng):
    n, cuts = int(rng.integers(1, 5)), pick(rng, CUTS)

    def make(kind):
        if kind == "concept":
            return boolean(rng, n)
        if kind == "ensemble":
            return synthetic(pick(rng, LEAVES), pick(rng, [2, 2, 3]), rng, features=n, cuts=cuts)
        X = rng.integers(-1, 4, (zoo_sklearn.ROWS, n)) / 2
        return fitted(zoo_sklearn.fitted(zoo_sklearn.FOREST, lambda _: X), rng)

    return against(make(first), make(second))


def twins(rng):
    """Random pairs differ nearly everywhere. These seldom do."""
    model = Synthetic(rng, pick(rng, LEAVES), pick(rng, [2, 3]))
    return against(_plainly(model), _plainly(model.twin(rng)))


def regressor_twins(rng):
    """Perhaps only the precision of their sums differs."""
    model = Synthetic(rng, pick(rng, LEAVES), 0)
    other = model.twin(rng) if rng.random() < 0.5 else model
    return against(_plainly(model), _plainly(other.widened() if rng.random() < 0.6 else other))


def rivals(rng):
    """XGBoost, which adds in float32, against LightGBM on the same rows."""
    options = {"task": pick(rng, [2, "real"]), "data": zoo_boosters.gaps}
    ours = fitted(partial(zoo_boosters.xgb, **options), copy.deepcopy(rng))
    return against(ours, fitted(partial(zoo_boosters.lgb, **options), rng))


def recut(rng):
    """A classifier at a cut-off against itself, so that both stand on the same trees."""
    make = MAKERS[pick(rng, TWO_CLASSES)]
    return against(fitted(make, copy.deepcopy(rng), view=at_a_cutoff), fitted(make, rng))


def retrained(make, rng):
    """A booster against one that was fitted on the same rows for a round longer."""
    options = pick(
        rng, [{}, {"task": 3}, {"data": zoo_boosters.frame}, {"data": zoo_boosters.gaps}]
    )
    has_names = make is not zoo_boosters.xgb or zoo_boosters.XGBOOST_VERSION >= (3, 1)
    if options.get("data") is zoo_boosters.frame and not has_names:
        options = {}  # it would be refused
    fits = [partial(make, n_estimators=rounds, **options) for rounds in (3, 4)]
    return against(fitted(fits[0], copy.deepcopy(rng)), fitted(fits[1], rng))


def other_schema(family, rng, typed):
    """Two models with different columns and categories, asked about the columns of both."""
    subject = fitted(partial(zoo_pairs.pair, family), rng, typed)
    model, target = subject.model.pair
    as_number = any(
        "grade" in m.columns.names and not m.columns.categories for m in (model, target)
    )
    if as_number and subject.columns_of("int"):
        # Beside integers, scikit-learn reads a missing category as -2**63, and audits refuse that.
        return other_schema(family, rng, typed)
    return subject._replace(model=model, target=target)


_FITTED = {f"sklearn-{name}": make for name, make in zoo_sklearn.MODELS.items()}
_FITTED |= zoo_boosters.MODELS
_FITTED |= {f"steps-{name}": make for name, make in zoo_steps.MODELS.items()}
_FITTED |= {"groot-tree": partial(groot, forest=False), "groot-forest": partial(groot, forest=True)}
_FITTED |= {
    "robust-booster": partial(robust_booster, data=zoo_sklearn.gappy_records, classes=2),
    "robust-booster-of-three": partial(robust_booster, data=zoo_sklearn.with_nan, classes=3),
    "robust-regressor": partial(robust_booster, data=zoo_sklearn.with_nan, classes=0),
}
LIBRARY_KINDS = {name.replace(" ", "-"): partial(fitted, make) for name, make in _FITTED.items()}
# The same models, asked about rows of another type than float64.
TYPED_KINDS = {f"{name}-typed": partial(kind, typed=True) for name, kind in LIBRARY_KINDS.items()}
GENERATED_KINDS = {
    **{
        f"{family}-other-schema{'-typed' * typed}": partial(other_schema, family, typed=typed)
        for family in zoo_pairs.FAMILIES
        for typed in (False, True)
    },
    "concept": boolean,
    "ensemble-against-twin": twins,
    "xgboost-against-retrained": partial(retrained, zoo_boosters.xgb),
    "lightgbm-against-retrained": partial(retrained, zoo_boosters.lgb),
    **{
        f"synthetic-{leaves}-{task}": partial(synthetic, leaves, classes)
        for leaves in LEAVES
        for task, classes in (("regressor", 0), ("binary", 2), ("multiclass", 3))
    },
    **{
        f"{first}-against-{second}": partial(pair, first, second)
        for first in ("concept", "ensemble", "forest")
        for second in ("concept", "ensemble")
    },
}
_TWO_CLASSES = """
    sklearn-tree sklearn-forest sklearn-bagging-of-two sklearn-adaboost sklearn-frozen
    sklearn-gradient-boosting sklearn-gradient-boosting-exponential sklearn-histogram-with-text
    sklearn-grid-search sklearn-standard-scaler sklearn-one-hot-with-unseen
    sklearn-one-hot-sparse xgboost-binary xgboost-booster xgboost-dart xgboost-forest
    xgboost-sigmoid-ties xgboost-codes xgboost-early-stopped lightgbm-labels lightgbm-booster
    lightgbm-slope lightgbm-forest lightgbm-cross-entropy lightgbm-sigmoid-ties lightgbm-frame
    catboost-labels catboost-bare catboost-threshold catboost-scaled groot-of-two
"""
TWO_CLASSES = _TWO_CLASSES.split()
_FORESTS = ["sklearn-forest-with-pure-leaves", "sklearn-bagging", "groot-forest"]
MAKERS = {name.replace(" ", "-"): make for name, make in _FITTED.items()} | {
    "sklearn-bagging-of-two": zoo_sklearn.fitted(BaggingClassifier(zoo_sklearn.TREE, 3)),
    "groot-of-two": partial(groot, forest=True, classes=2),
}


def in_views(makers, plain, cutoff, probability, prefix=""):
    """The kinds for the models that are named under each view, with and without typed rows."""
    views = (
        ("", None, plain),
        ("-cutoff", at_a_cutoff, cutoff),
        ("-probability", as_a_probability, probability),
    )
    return {
        f"{prefix}{name.replace(' ', '-')}{suffix}{'-typed' * typed}": partial(
            fitted, makers[name], typed=typed, view=view
        )
        for suffix, view, names in views
        for name in names
        for typed in (False, True)
    }


PROBABILITY_KINDS = in_views(
    MAKERS, [], TWO_CLASSES, [name for name in TWO_CLASSES + _FORESTS if "ada" not in name]
)
WRAPPER_KINDS = in_views(
    zoo_wrappers.MODELS,
    plain=zoo_wrappers.MODELS,
    cutoff=["tuned threshold", "isotonic xgboost", "isotonic boosting"],
    probability=["sigmoid xgboost", "sigmoid contrary"],
    prefix="wrapper-",
)
ONNX_KINDS = in_views(zoo_onnx.MODELS, zoo_onnx.MODELS, zoo_onnx.TWO_CLASSES, zoo_onnx.TWO_CLASSES)
KINDS = GENERATED_KINDS | LIBRARY_KINDS | TYPED_KINDS | PROBABILITY_KINDS | WRAPPER_KINDS
KINDS |= ONNX_KINDS
