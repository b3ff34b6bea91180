"""The models that the verification topics share, fitted deterministically and cached."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import joblib
import numpy as np
import xgboost
from sklearn.base import is_regressor
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import robustsat as rs
from benchmarks.datasets import Dataset
from benchmarks.harness import Bench
from benchmarks.published import DumpedBooster, read_higgs
from robustsat.files import atomic_writer

QUICK_TREES = 10


def _lightgbm(max_depth: int, **settings: Any) -> Any:
    from lightgbm import LGBMClassifier

    return LGBMClassifier(max_depth=max_depth, verbose=-1, **settings)


# Every setting that a recipe does not name is the library's default.
LEARNERS: dict[str, Callable[..., Any]] = {
    "XGBoost": xgboost.XGBClassifier,
    "LightGBM": _lightgbm,
    "forest": RandomForestClassifier,
    "extra trees": ExtraTreesClassifier,
    "XGBoost regressor": xgboost.XGBRegressor,
    "forest regressor": RandomForestRegressor,
}


class Recipe(NamedTuple):
    data: str
    learner: str
    trees: int
    depth: int | None
    classes: tuple[int, ...] | None = None
    scaled: bool = False  # a pipeline, with a scaler in front
    rate: float | None = None  # a booster's learning rate, if not the default

    def describe(self) -> str:
        scaler = "StandardScaler + " if self.scaled else ""
        rate = f" at rate {self.rate}" if self.rate else ""
        return f"{scaler}{self.learner} {self.trees}×{self.depth or 'unlimited'}{rate}"


SPAM_XGB = Recipe("spambase", "XGBoost", 200, 6)
SPAM_FOREST = Recipe("spambase", "forest", 200, None)
MAGIC_FOREST = Recipe("magic", "forest", 100, 10)
MAGIC_XGB = Recipe("magic", "XGBoost", 300, 6)
MAGIC_LARGE = Recipe("magic", "XGBoost", 1000, 8)
MNIST_XGB = Recipe("mnist-5k", "XGBoost", 200, 6, (4, 9))
MNIST_SLOW = MNIST_XGB._replace(rate=0.05)  # at the default rate, most trees stay tiny
MNIST_FOREST = Recipe("mnist-5k", "forest", 100, 8, (4, 9))
SPLICE_XGB = Recipe("splice", "XGBoost", 100, 5)
CHESS_FOREST = Recipe("kr-vs-kp", "forest", 100, 8)
ADULT_XGB = Recipe("adult", "XGBoost", 100, 6)
HIGGS = Recipe("HIGGS", "Chen et al.'s", 50, 8)  # published, not fitted here


@dataclass
class Fitted:
    """A model with rows that it was not trained on. A classifier gets all of them right."""

    estimator: Any
    X: np.ndarray
    y: np.ndarray
    columns: tuple[str, ...] = ()

    @property
    def spare(self) -> np.ndarray:
        """The last row of each label, never timed: an engine prepares for a label on meeting it."""
        return len(self.y) - 1 - np.unique(self.y[::-1], return_index=True)[1]

    @cached_property
    def model(self) -> Any:
        """What `rs.load` makes of the estimator."""
        if isinstance(self.estimator, DumpedBooster):
            return rs.load(self.estimator.path, base_margin=0.0)
        return rs.load(self.estimator)


class Workload(NamedTuple):
    recipe: Recipe
    radius: float | None  # None when the radius is the question
    rows: int  # fewer where the peer is slow


class Case(NamedTuple):
    """A workload, ready to run."""

    name: str
    fitted: Fitted
    X: np.ndarray
    y: np.ndarray
    radius: Any


def cases(bench: Bench, workloads: Iterable[Workload], prefix: str = "") -> Iterator[Case]:
    """The selected workloads. Those that follow one another share their fitted model."""
    latest: dict[Recipe, Fitted] = {}
    for recipe, radius, usual_rows in workloads:
        if recipe == HIGGS and not bench.data:
            continue
        name = prefix + title(bench, recipe) + ("" if radius is None else f", radius {radius}")
        if bench.wants(name):
            if recipe not in latest:
                latest = {recipe: fit(bench, recipe)}
            fitted = latest[recipe]
            rows = min(bench.rows(usual_rows), int(fitted.spare.min()))
            yield Case(name, fitted, fitted.X[:rows].copy(), fitted.y[:rows], radius)


def title(bench: Bench, recipe: Recipe) -> str:
    if recipe == HIGGS:
        return f"{recipe.data}, {recipe.describe()}"
    return f"{bench.dataset(recipe.data, recipe.classes).name}, {_sized(bench, recipe).describe()}"


def fit(bench: Bench, recipe: Recipe) -> Fitted:
    """A regressor predicts the label as a number."""
    if recipe == HIGGS and bench.data:
        return Fitted(*read_higgs(bench.data))
    training, held_out = bench.dataset(recipe.data, recipe.classes).split()
    estimator = fit_cached(bench, learner(bench, recipe), training)
    kept = slice(None) if is_regressor(estimator) else estimator.predict(held_out.X) == held_out.y
    return Fitted(estimator, held_out.X[kept], held_out.y[kept], held_out.columns)


def resample(bench: Bench, fitted: Fitted, rows: int, noise: float) -> np.ndarray:
    """Any number of rows like the held-out ones. Gaussian noise makes them distinct."""
    rng = np.random.default_rng(bench.seed)
    X = rng.choice(fitted.X, rows)
    return X + rng.normal(0, noise, X.shape)


def learner(bench: Bench, recipe: Recipe) -> Any:
    trees = _sized(bench, recipe).trees
    make = LEARNERS[recipe.learner]
    model = make(n_estimators=trees, max_depth=recipe.depth, random_state=bench.seed, n_jobs=1)
    if recipe.rate:
        model.set_params(learning_rate=recipe.rate)
    return make_pipeline(StandardScaler(), model) if recipe.scaled else model


def fit_cached(bench: Bench, estimator: Any, training: Dataset) -> Any:
    """Fit, or unpickle the same fit from the cache folder, which must therefore be trusted."""
    if not bench.cache:
        return estimator.fit(training.X, training.y)
    key = joblib.hash([estimator, training.X, training.y, xgboost.__version__])
    path = bench.cache / f"{key}.joblib"
    if not path.exists():
        estimator.fit(training.X, training.y)
        bench.cache.mkdir(parents=True, exist_ok=True)
        with atomic_writer(path) as file:
            joblib.dump(estimator, file)
    return joblib.load(path)


def _sized(bench: Bench, recipe: Recipe) -> Recipe:
    return recipe._replace(trees=min(recipe.trees, QUICK_TREES)) if bench.quick else recipe


LINF = [
    Workload(SPAM_XGB, 0.005, 300),
    Workload(SPAM_XGB, 0.02, 50),
    Workload(SPAM_FOREST, 0.005, 40),
    Workload(SPAM_FOREST, 0.02, 40),
    Workload(MAGIC_FOREST, 0.005, 1000),
    Workload(MAGIC_FOREST, 0.02, 1000),
    Workload(MAGIC_XGB, 0.005, 1000),
    Workload(MAGIC_XGB, 0.02, 200),
    Workload(MAGIC_LARGE, 0.02, 40),
    Workload(MAGIC_LARGE, 0.04, 40),
    Workload(MNIST_XGB, 0.01, 1000),
    Workload(MNIST_XGB, 0.04, 1000),
    Workload(MNIST_FOREST, 0.01, 1000),
    Workload(MNIST_FOREST, 0.04, 1000),
    Workload(HIGGS, 0.01, 1000),
    Workload(HIGGS, 0.05, 1000),
]
HAMMING = [
    *(Workload(SPLICE_XGB, radius, 50) for radius in (1, 2, 4)),
    *(Workload(CHESS_FOREST, radius, 15) for radius in (1, 2, 4)),
    *(Workload(MNIST_XGB, radius, 100) for radius in (2, 5)),
    *(Workload(MNIST_SLOW, radius, 25) for radius in (2, 5)),
]
