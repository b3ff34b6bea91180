"""Tiny seeded scikit-learn models of every supported kind.

Each entry of MODELS takes a generator and returns a fitted model and the rows it was fitted on:
a float64 array, or a DataFrame where the model has named columns.
"""

import numpy as np
import pandas as pd
from sklearn import ensemble, tree
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)

ROWS = 60


def numbers(rng):
    """Tenths, which float32 does not hold exactly."""
    return rng.integers(-3, 6, size=(ROWS, rng.integers(2, 5))) / 10


def with_nan(rng):
    X = numbers(rng)
    return np.where(rng.random(X.shape) < 0.15, np.nan, X)


def codes(rng):
    """Column 1 holds the codes of a category."""
    X = with_nan(rng)
    X[:, 1] = rng.choice([1, 3, 4, 7], ROWS)
    return X


def records(rng):
    colours = rng.choice(["red", "green", "blue"], ROWS, p=[0.5, 0.4, 0.1])
    sizes, weights = rng.integers(-3, 6, size=(2, ROWS)) / 10
    grades = rng.integers(1, 4, ROWS)
    return pd.DataFrame({"size": sizes, "colour": colours, "weight": weights, "grade": grades})


def gappy_records(rng):
    X = records(rng)
    for name in ("size", "colour"):
        X.loc[rng.random(ROWS) < 0.15, name] = np.nan
    return X


def targets(rng, X, classes):
    """Noisy targets that depend on every column; positive numbers if `classes` is 0."""
    score = rng.normal(scale=0.5, size=len(X))
    for _, column in pd.DataFrame(X).items():
        positions, distinct = pd.factorize(column)
        score += rng.normal(size=len(distinct) + 1)[positions]
    return score.argsort().argsort() * classes // len(X) if classes else np.exp(score / 4)


def fitted(template, data=numbers, classes=2, labels=None):
    def make(rng):
        X, model = data(rng), clone(template)
        seeds = [name for name in model.get_params() if name.endswith("random_state")]
        model.set_params(**dict.fromkeys(seeds, int(rng.integers(2**31))))
        y = targets(rng, X, classes if is_classifier(model) else 0)
        return model.fit(X, y if labels is None else np.array(labels)[y]), X

    return make


def frozen(rng):
    model, X = MODELS["forest"](rng)
    return FrozenEstimator(model), X


def piped(*steps, data=numbers, classes=2):
    return fitted(make_pipeline(*steps), data, classes)


def mixed(encoder, **options):
    """The usual recipe for `records`: impute, then scale the numbers and encode the rest."""
    return make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), ["size", "weight"]),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), encoder), ["colour"]),
        **options,
    )


SMALL = {"n_estimators": 4, "max_depth": 3}
HISTOGRAM = {"max_iter": 3, "max_depth": 3, "min_samples_leaf": 3, "learning_rate": 0.5}
TREE = tree.DecisionTreeClassifier(max_depth=4)
FOREST = ensemble.RandomForestClassifier(**SMALL)
BOOSTING = ensemble.GradientBoostingClassifier(n_estimators=3, max_depth=2, learning_rate=0.5)
BOOSTING_REGRESSOR = ensemble.GradientBoostingRegressor(**SMALL)
ADABOOST = ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(max_depth=2), n_estimators=4)


def histogram(**options):
    return ensemble.HistGradientBoostingClassifier(**HISTOGRAM, **options)


MODELS = {
    "tree": fitted(TREE),
    "tree with text labels": fitted(TREE, classes=3, labels=["b", "c", "a"]),
    "tree with nan": fitted(TREE, with_nan),
    "tree regressor": fitted(tree.DecisionTreeRegressor(max_depth=3), with_nan),
    "extra tree": fitted(tree.ExtraTreeClassifier(max_depth=4), with_nan),
    "extra tree regressor": fitted(tree.ExtraTreeRegressor(max_depth=3)),
    "forest": fitted(FOREST),
    "forest with pure leaves": fitted(ensemble.RandomForestClassifier(4), classes=3),
    "forest with nan": fitted(FOREST, with_nan, classes=3),
    "forest with names": fitted(FOREST, lambda rng: records(rng).drop(columns="colour")),
    "forest regressor": fitted(ensemble.RandomForestRegressor(**SMALL)),
    "extra trees": fitted(ensemble.ExtraTreesClassifier(**SMALL), classes=3),
    "extra trees regressor": fitted(ensemble.ExtraTreesRegressor(**SMALL), with_nan),
    "bagging": fitted(ensemble.BaggingClassifier(TREE, 4, max_features=0.7), with_nan, classes=3),
    "bagging regressor": fitted(
        ensemble.BaggingRegressor(
            tree.DecisionTreeRegressor(max_depth=3), 3, bootstrap_features=True
        )
    ),
    "adaboost": fitted(ADABOOST),
    "adaboost multiclass": fitted(ADABOOST, classes=4),
    "gradient boosting": fitted(BOOSTING),
    "gradient boosting exponential": fitted(clone(BOOSTING).set_params(loss="exponential")),
    "gradient boosting from zero": fitted(clone(BOOSTING).set_params(init="zero")),
    "gradient boosting multiclass": fitted(BOOSTING, classes=3),
    "gradient boosting regressor": fitted(BOOSTING_REGRESSOR),
    "histogram": fitted(histogram(), with_nan),
    "histogram multiclass": fitted(histogram(), classes=3),
    "histogram with codes": fitted(histogram(categorical_features=[1]), codes),
    "histogram with text": fitted(histogram(categorical_features=["colour"]), gappy_records),
    "histogram regressor": fitted(ensemble.HistGradientBoostingRegressor(**HISTOGRAM), with_nan),
    "histogram poisson": fitted(ensemble.HistGradientBoostingRegressor("poisson", **HISTOGRAM)),
    "grid search": fitted(GridSearchCV(TREE, {"max_depth": [2, 3]}, cv=KFold(2))),
    "frozen": frozen,
    "standard scaler": piped(StandardScaler(), FOREST),
    "clipping scaler": piped(MinMaxScaler(clip=True), TREE, data=with_nan),
    "two scalers": piped(RobustScaler(), MaxAbsScaler(), histogram(), classes=3),
    "scaled regressor": piped(MinMaxScaler((-1, 3)), "passthrough", BOOSTING_REGRESSOR),
    "imputer": piped(SimpleImputer(add_indicator=True), BOOSTING, data=with_nan),
    "sentinel": piped(SimpleImputer(missing_values=0, add_indicator=True), RobustScaler(), FOREST),
    "selector": piped(StandardScaler(), SelectKBest(k=2), TREE),
    "indicator": piped(
        make_column_transformer((MissingIndicator(), [0, 1]), (SimpleImputer(), [1])),
        TREE,
        data=with_nan,
    ),
    "one-hot": piped(mixed(OneHotEncoder(), remainder="passthrough"), FOREST, data=gappy_records),
    "one-hot with unseen": piped(
        mixed(OneHotEncoder(handle_unknown="ignore", drop="first")), BOOSTING, data=gappy_records
    ),
    "one-hot sparse": piped(
        mixed(
            OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=2),
            sparse_threshold=1,
        ),
        MaxAbsScaler(),
        FOREST,
        data=gappy_records,
    ),
    "one-hot codes": piped(
        make_column_transformer((OneHotEncoder(), [1]), remainder=StandardScaler()),
        TREE,
        data=codes,
    ),
    "ordinal": piped(
        make_column_transformer(
            (
                OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
                ["colour", "grade"],
            ),
            ("passthrough", ["size"]),
        ),
        FOREST,
        data=gappy_records,
    ),
    "ordinal into categories": piped(
        mixed(OrdinalEncoder(), verbose_feature_names_out=False).set_output(transform="pandas"),
        histogram(categorical_features=["colour"]),
        data=gappy_records,
    ),
    "text into categories": piped(
        make_column_transformer(
            ("passthrough", ["colour"]), (StandardScaler(), ["size"])
        ).set_output(transform="pandas"),
        histogram(categorical_features=[0]),
        data=gappy_records,
    ),
}
