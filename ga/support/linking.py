"""Defer a subroutine's optimisation and code generation to the kernel that links it.

Numba would repeat both at each level of calls, which adds 40% to the first fit of a rule list.
This uses numba's private API. If that changes, the only effect is slower compilation.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkOnlyLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        try:
            cache_module_for_linking = self._get_module_for_linking
            module = self._final_module
        except AttributeError:
            super()._optimize_final_module()
            return
        self._finalized = True
        cache_module_for_linking()
        for function in module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"


class LinkOnlyCompiler(Compiler):  # type: ignore[misc]
    """Numba's compiler, with a library that is only linked, and never executed directly."""

    def define_pipelines(self) -> Any:
        state = self.state
        state.library = _LinkOnlyLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().define_pipelines()
