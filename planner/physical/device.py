"""Checked references to the device functions and generic kernels of `gpuframe.kernels`.

To mypy and to editors, `kernels` is that package, so `kernels.join.hash_table.insert` is checked
and can be found. At run time it only records the path: a plan is made without importing Numba.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, cast

DeviceFunction = Callable[..., object]
"""An attribute of `kernels`, or what `specialized` gives. The host cannot call it."""


class _Reference:
    """Interned, so it compares by identity. Its `repr` is its path, which node digests rely on."""

    def __init__(self, path: str) -> None:
        self.__path = path

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return vars(self).setdefault(name, _reference(f"{self}.{name}".lstrip(".")))

    def __repr__(self) -> str:
        return self.__path

    def __reduce__(self) -> tuple[object, ...]:
        return _reference, (self.__path,)


def _reference(path: str) -> DeviceFunction:
    return cast(DeviceFunction, _interned.setdefault(path, _Reference(path)))


_interned: dict[str, _Reference] = {}

if TYPE_CHECKING:
    from gpuframe import kernels as kernels
else:
    kernels = _reference("")


def specialized(factory: Callable[..., DeviceFunction], *constants: object) -> DeviceFunction:
    """The device function that `factory` makes. Each constant goes into the kernel as its `str`."""
    return _reference(f"{factory}({', '.join(map(str, constants))})")


@cache
def spelling(function: DeviceFunction) -> tuple[str, str, str]:
    """For kernel text: a module, the name to import from it, and the function's expression."""
    module, name = str(function).partition("(")[0].rsplit(".", 1)
    return module, name, str(function).removeprefix(f"{module}.")
