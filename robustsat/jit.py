"""Numba, imported late and configured once."""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    import numba

    _announce_compilation()
    try:
        compiled = numba.njit(function, cache=True, nogil=True, error_model="numpy")
    except RuntimeError:  # neither the installation nor the user's cache folder is writable
        compiled = numba.njit(function, nogil=True, error_model="numpy")
    return cast(Function, compiled)


def subkernel(function: Function) -> Function:
    """Compile a function that only kernels call, and that neither allocates nor returns an array.

    Without wrappers and reference counts it compiles sooner, and passing named tuples of
    arrays costs nothing. Numba's cache does not notice an edit to a subkernel in another
    file than its kernel: delete `__pycache__` after one.
    """
    import numba

    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(function, error_model="numpy", **options))


def inlined(function: Function) -> Function:
    """A subkernel that Numba pastes into its callers.

    Each level of calls optimises everything beneath it again, so thin upper levels use this.
    """
    import numba

    return cast(Function, numba.njit(function, inline="always"))


@cache
def _announce_compilation() -> None:
    """Explain the pause, once, when Numba starts on one of our kernels."""
    from numba.core import event

    class Announcer(event.Listener):
        announced = False

        def on_start(self, started: Any) -> None:
            source = Path(started.data["dispatcher"].py_func.__code__.co_filename)
            if not self.announced and source.is_relative_to(Path(__file__).parent):
                self.announced = True
                print("robustsat: compiling kernels; they are cached for later", file=sys.stderr)

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", Announcer())
