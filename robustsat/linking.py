"""Compile each subkernel on its own, and link them only into the kernel that Python calls.

Left alone, Numba links every function with all that it calls and optimises the whole again, once
for each level of calls. Until the end, a subkernel here just refers to its callees by name.
"""

import gc
from graphlib import TopologicalSorter
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys


class _Part(JITCodeLibrary):
    """The machine code of one subkernel."""

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.callees: list[_Part] = []
        self.enable_object_caching()

    def add_linking_library(self, library: Any) -> None:
        if isinstance(library, _Part):
            self.callees.append(library)
        else:
            super().add_linking_library(library)


class _Whole(_Part):
    """That of a kernel, which has to stand alone in the cache."""

    def finalize(self) -> None:
        calls: dict[_Part, list[_Part]] = {}
        unseen = list(self.callees)
        while unseen:
            if (part := unseen.pop()) not in calls:
                calls[part] = part.callees
                unseen += part.callees
        # LLVM takes a function from a library only if something refers to it by then.
        for part in reversed(list(TopologicalSorter(calls).static_order())):
            JITCodeLibrary.add_linking_library(self, part)
        functions = (function for part in calls for function in part.get_defined_functions())
        self._copied = {f.name for f in functions if f.linkage.name == "external"}
        super().finalize()

    def _optimize_final_module(self) -> None:
        """Calls must reach the copies here, and not a part's own, which has nothing inlined."""
        for function in self.get_defined_functions():
            if function.name in self._copied:
                function.linkage = "internal"
        super()._optimize_final_module()


class SubkernelCompiler(Compiler):
    _library = _Part

    def compile_extra(self, func: Any) -> Any:
        self.state.library = self._library(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)


class KernelCompiler(SubkernelCompiler):
    _library = _Whole

    def compile_extra(self, func: Any) -> Any:
        """The garbage collector would go over Numba's millions of objects again and again."""
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(func)
        finally:
            if was_collecting:
                gc.enable()


class KernelCache(FunctionCache):
    """A cached kernel is whole, and needs only Numba's runtime.

    Numba's own cache first imports all that the compiler can translate, SciPy's BLAS included.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)
