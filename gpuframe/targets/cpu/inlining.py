"""Having Numba inline device functions as the optimizer left them.

Numba generates code for each function, and then inlines the IR that this has rewritten. Where an
address is a sum of integers, the rewrite may take either term for the pointer. If a caller makes
that term zero, LLVM sees an access through a null pointer, and silently drops it.
"""

from __future__ import annotations

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def _finalize_specific(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # It keeps a copy.
        super()._finalize_specific()


class DeviceCompiler(Compiler):  # type: ignore[misc]
    def __init__(self, typing_context: Any, context: Any, _library: Any, *others: Any) -> None:
        super().__init__(typing_context, context, _Library(context.codegen(), "device"), *others)
