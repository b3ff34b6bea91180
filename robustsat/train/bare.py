"""A kernel into which Numba pastes a whole algorithm."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from robustsat.jit import Function, kernel


def bare_kernel(function: Function) -> Function:
    """A kernel that neither allocates nor returns an array, and so counts no references.

    Pasting makes millions of objects, which the garbage collector would go over again and again.
    """
    compiled: Any = kernel(function)
    compiled.targetoptions.update(_nrt=False, no_cfunc_wrapper=True)
    compiled.compile = _collector_paused()(compiled.compile)
    return cast(Function, compiled)


@contextmanager
def _collector_paused() -> Iterator[None]:
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()
