"""The kinds of function that Numba compiles for us, and the cache of their machine code."""

import hashlib
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial, wraps
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from llvmlite.binding import get_host_cpu_name
from numba.core import event
from numba.core.errors import NumbaError
from numba.extending import is_jitted, register_jitable

from robustsat.interpreted import interpret

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function that only Python calls. It is cached on disk and releases the GIL.

    Each signature gets a copy with cache files of its own. Numba numbers the signatures of one
    function without a lock, so two processes could file the code of one under the other.
    """
    if not is_jitted(numba.njit(function)):  # NUMBA_DISABLE_JIT
        return cast(Function, partial(interpret, function))
    sources = _digest_of_sources(function)
    compiled_for = cache(partial(_compile, function, sources))
    latest: dict[tuple[type, ...], Any] = {}  # by Python type, or Numba would cast a float to int

    @wraps(function)
    def call(*arguments: Any) -> Any:
        kinds = tuple(map(type, arguments))
        try:
            return latest[kinds](*arguments)
        except (KeyError, TypeError):  # another signature; `typeof` is too slow for every call
            compiled = latest[kinds] = compiled_for(tuple(map(numba.typeof, arguments)))
        return compiled(*arguments)

    return cast(Function, call)


def subkernel(function: Function, *, forceinline: bool = False) -> Function:
    """A function that kernels call, and that neither allocates nor returns an array.

    `_nrt=False` is in the docstring of `register_jitable`, but not in Numba's manual. Without it,
    each call counts references to every array in its tuples, and audits take a fifth longer.
    """
    options = {"_nrt": False, "error_model": "numpy", "forceinline": forceinline}
    return cast(Function, register_jitable(**options)(function))


def innermost(function: Function) -> Function:
    """A short subkernel in a hot loop, which LLVM must inline: passing its arrays costs more."""
    return subkernel(function, forceinline=True)


def inlined(function: Function) -> Function:
    """A subkernel that Numba pastes into its callers.

    For thin levels with one caller, this is quicker than compiling them apart.
    """
    return cast(Function, numba.njit(function, inline="always"))


@innermost
def indices(first: int, end: int) -> range:
    """A range that LLVM knows to be positive, which spares each access its test of the sign."""
    return range(first & (2**31 - 1), end)


def _compile(function: Any, sources: str, signature: tuple[Any, ...]) -> Any:
    """Load or compile one signature. A cache that fails costs a compilation, and nothing else."""
    identity = repr((sources, signature, numba.__version__, get_host_cpu_name()))
    copy = FunctionType(function.__code__, function.__globals__)
    # Numba names the cache files after the function.
    copy.__qualname__ += "_" + hashlib.sha256(identity.encode()).hexdigest()[:16]
    jit = partial(numba.njit, [signature], nogil=True, error_model="numpy")
    with suppress(OSError, RuntimeError), _compiling("they are cached for later"):
        try:
            return jit(cache=True)(copy)
        except (OSError, NumbaError):
            raise
        except Exception:  # unpickling a damaged file can raise almost anything
            numba.njit(copy, cache=True).recompile()  # which empties the index
            return jit(cache=True)(copy)
    with _compiling("to keep them for later, set NUMBA_CACHE_DIR to a writable folder"):
        return jit()(copy)


def _digest_of_sources(function: Any) -> str:
    """Of a function's file, which alone Numba watches, and all that it imports from its package."""
    path, (package, *inner) = Path(function.__code__.co_filename), function.__module__.split(".")
    files, digest = [path], hashlib.sha256()
    for file in files:
        text, imported = _read_module(file, path.parents[len(inner)], package)
        digest.update(text.encode())
        files += [each for each in imported if each not in files]
    return digest.hexdigest()


@cache
def _read_module(file: Path, root: Path, package: str) -> tuple[str, list[Path]]:
    """A module's text, and the files that its absolute imports at the top level name."""
    text, imported = file.read_text("utf-8"), set()
    pattern = rf"^(?:from|import) ({package}\b[\w.]*)(?: import (\([^)]*\)|.*))?"
    for module, names in re.findall(pattern, text, re.MULTILINE):
        stem = root.joinpath(*module.split("."))
        for name in re.findall(r"\w+", names) or ["__init__"]:
            places = stem.with_suffix(".py"), stem / f"{name}.py", stem / "__init__.py"
            imported.add(next(filter(Path.is_file, places), file))
    return text, sorted(imported)


@contextmanager
def _compiling(advice: str) -> Iterator[None]:
    """Explain the pause, and put Ctrl-C off until Numba starts on its next function.

    Anywhere else, KeyboardInterrupt could leave the compiler's lock held for ever.
    """
    held: list[Any] = []
    handler, thread = signal.getsignal(signal.SIGINT), threading.current_thread()
    holds = callable(handler) and thread is threading.main_thread()

    def deliver() -> None:
        if held and callable(handler) and threading.current_thread() is thread:
            handler(signal.SIGINT, held.pop())

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            _say_once(f"robustsat: compiling kernels; {advice}")
            deliver()

        def on_end(self, _: Any) -> None:
            pass

    if holds:
        signal.signal(signal.SIGINT, lambda _, frame: held.append(frame))
    try:
        with event.install_listener("numba:compile", Listener()):
            yield
    finally:
        if holds:
            signal.signal(signal.SIGINT, handler)
        deliver()


@cache
def _say_once(message: str) -> None:
    print(message, file=sys.stderr)
