"""The instances of one size of a claim: all of them, or a seeded sample."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from inspect import signature
from itertools import islice, product
from random import Random
from typing import Any, NamedTuple

from robustsat.theory.indexed import Indexed, Sampler, tuples
from robustsat.theory.reports import Method

SAMPLES = 2000

Instance = dict[str, Any]


class Instances(NamedTuple):
    total: int | None  # None if a variable ranges over a Sampler
    method: Method
    chosen: Iterator[Instance]


def choose_instances(
    spaces: Mapping[str, Any], budget: int, samples: int | None, draws: int, rng: Random
) -> Instances:
    """The arguments mean what they do in `FiniteClaim` and its `check`."""
    samplers = {key: space for key, space in spaces.items() if isinstance(space, Sampler)}
    finite = {key: Indexed.of(space) for key, space in spaces.items() if key not in samplers}
    grid = tuples(*finite.values())

    def rows(count: int) -> Iterator[Instance]:
        chosen = product(*finite.values()) if count >= grid.size else grid.sample(count, rng)
        return (named_values(finite, row) for row in chosen)

    def with_draws(per_draw: int) -> Iterator[Instance]:
        while True:
            drawn = named_values(samplers, [sampler.draw(rng) for sampler in samplers.values()])
            yield from (row | drawn for row in rows(per_draw))

    if grid.size == 0:
        return Instances(0, "exhaustive", iter(()))
    count = samples or min(budget, SAMPLES)
    if not samplers:
        if grid.size <= max(budget, count):
            return Instances(grid.size, "exhaustive", rows(grid.size))
        return Instances(grid.size, "sampled", rows(count))
    if samples is None and grid.size * draws <= budget:
        count = grid.size * draws
    return Instances(None, "sampled", islice(with_draws(-(-count // draws)), count))


def named_values(keys: Iterable[str], values: Iterable[Any]) -> Instance:
    named: Instance = {}
    for key, value in zip(keys, values, strict=True):
        if "," in key:
            named.update(zip(key.replace(" ", "").split(","), value, strict=True))
        else:
            named[key] = value
    return named


def listed_once(spaces: Mapping[str, Any]) -> dict[str, Any]:
    """The same spaces, in a form that can be read more than once."""
    return {key: s if isinstance(s, Sampler) else Indexed.of(s) for key, s in spaces.items()}


def with_size(test: Callable[..., Any], spaces: Mapping[str, Any], n: int) -> Callable[..., Any]:
    """The test with the size filled in, if it needs an `n` that no variable gives."""
    names = {name.strip() for key in spaces for name in key.split(",")}
    wanted = signature(test).parameters.get("n")
    is_missing = wanted and wanted.default is wanted.empty and "n" not in names
    return partial(test, n=n) if is_missing else test
