"""Work that numba does for any function, and that these kernels can do without."""

from typing import Any

from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys


class _Library(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        # numba needs the module's globals in memory. Code of this linkage is never emitted.
        whole: Any = vars(self)["_final_module"]
        self._final_module = whole.clone()
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_final_module()
        self._loaded, self._final_module = self._final_module, whole


class LinkedOnly(Compiler):
    """For a function that is only ever linked into another.

    numba optimises each function and makes machine code of it, with all that it calls, and does
    so again for every caller. Leaving that to the entry point nearly halves the time to compile.
    """

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class QuickCache(FunctionCache):
    """Loads machine code without first importing all that compiling it would need."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)
