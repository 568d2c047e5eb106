"""Optimize a fitness function and its primitives only once, as part of the kernel."""

from typing import Any

from evolvent.ga.support.linking import _LinkOnlyLibrary

from .checks import CheckedCompiler
from .nodes import TABLE_NAME


class _LinkOnlyProgramLibrary(_LinkOnlyLibrary):
    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        # No machine code is emitted for the handlers, so none can be for a table of them.
        if self._finalized:
            for variable in self._final_module.global_variables:
                if variable.name.startswith(TABLE_NAME):
                    variable.linkage = "available_externally"


class LinkOnlyCheckedCompiler(CheckedCompiler):
    """A `CheckedCompiler` whose result is only linked into its callers, and never run directly."""

    def define_pipelines(self) -> list[Any]:
        state = self.state
        name = state.func_id.func_qualname
        state.library = _LinkOnlyProgramLibrary(state.targetctx.codegen(), name)
        state.library.enable_object_caching()
        return super().define_pipelines()
