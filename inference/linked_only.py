"""A numba pipeline for functions that are only ever linked into another.

numba optimises every function and makes machine code of it, with all that it calls, and then
does so again for each caller. Leaving that to the entry point halves the time to compile.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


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
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
