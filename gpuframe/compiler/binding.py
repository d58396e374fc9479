"""Importing `gpuframe.kernels` once for each target, so that WARP and BLOCK are constants."""

from __future__ import annotations

import inspect
import linecache
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, get_type_hints

from numba import types

_KERNELS = Path(__file__).parents[1] / "kernels"


def bind(text: str, primitives: ModuleType) -> tuple[Callable[..., None], tuple[Any, ...]]:
    """Run `text` as a module of the kernels package. Gives its `kernel` and the parameter types."""
    package = f"{primitives.__package__}.kernels"
    if package not in sys.modules:
        sys.modules[f"{package}.primitives"] = primitives
        sys.modules[package] = ModuleType(package)
        sys.modules[package].__path__ = [str(_KERNELS)]

    filename = f"<kernel {hash(text) & 0xFFFFFFFF:08x}>"
    # Numba quotes the offending line in its errors if it can find the source.
    linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
    namespace: dict[str, Any] = {"__name__": package, "__package__": package}
    exec(compile(text, filename, "exec"), namespace)

    kernel = namespace["kernel"]
    annotations = inspect.get_annotations(kernel, eval_str=True)
    names = inspect.signature(kernel).parameters
    return kernel, tuple(_numba_type(annotations[name]) for name in names)


def _numba_type(annotation: Any) -> Any:
    """Numba's calling convention flattens a `NamedTuple`, so a launch passes its fields in turn."""
    if hasattr(annotation, "_fields"):
        fields = [_numba_type(each) for each in get_type_hints(annotation).values()]
        return types.BaseTuple.from_types(fields, annotation)
    return {int: types.int64, float: types.float64}.get(annotation, annotation)
