"""A user's function and everything that it reads, frozen when a query is built.

Kernels are compiled from the snapshot and cached by its digest, so neither can be stale, and a
later edit cannot reach a query that is already built. No source text is needed.
"""

from __future__ import annotations

import linecache
import marshal
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from types import CodeType
from typing import Any

from planner.ir.node import Node, node
from planner.physical.abi import Fault
from planner.physical.device import DeviceFunction, specialized

Returns = str | tuple[str, ...]
"""The machine type of a result, or of each of its fields."""

Place = tuple[str, int]
"""A file and a line."""

_published: dict[str, Snapshot] = {}
_DIGEST = re.compile(r"'([0-9a-f]{32})'")


_COMPLAINTS = {
    Fault.RAISED: "The function raised an exception.",
    Fault.OVERFLOW: "An integer operation has no 64-bit result. Compute with floats instead.",
    Fault.ZERO_DIVISOR: "An integer was divided by zero. Test the divisor first.",
    Fault.MISFIT: "The result does not fit its type. Round it, or give a type that holds it.",
}


@node
class Library(Node):
    """A function or a type of Python's or NumPy's."""

    module: str
    name: str


@node
class TypedNumber(Node):
    """A NumPy scalar."""

    dtype: str
    value: bool | int | float


@node
class ModuleSnapshot(Node):
    """The attributes of a module that a function reads."""

    attributes: tuple[tuple[str, Any], ...]


@node
class Snapshot(Node):
    """Captured values are constants, tuples, and the nodes of this module."""

    name: str
    marshalled: bytes
    globals: tuple[tuple[str, Any], ...]
    cells: tuple[Any, ...]
    defaults: tuple[Any, ...]
    returns: Returns | None
    """None for a plain function that another one calls."""
    has_loop: bool

    def __repr__(self) -> str:
        return f"<{self.name} {self.digest}>"

    @property
    def code(self) -> CodeType:
        code: CodeType = marshal.loads(self.marshalled)
        return code

    @cached_property
    def functions(self) -> list[Snapshot]:
        """This one, and every one that it may call."""
        captured = self.globals, self.cells, self.defaults
        return list(dict.fromkeys([self, *_functions_in(captured)]))

    @cached_property
    def places(self) -> list[Place]:
        """Every line that may run, starting with this function's first."""
        codes = [inner for each in self.functions for inner in nested_codes(each.code)]
        lines = [
            (code.co_filename, line)
            for code in codes
            for line in (code.co_firstlineno, *(line for *_, line in code.co_lines()))
            if line
        ]
        return list(dict.fromkeys(lines))

    @property
    def loops(self) -> bool:
        return any(each.has_loop for each in self.functions)

    def complaints(self) -> list[str]:
        """What to tell the user for each fault code, from 1."""
        return [f"{_COMPLAINTS[kind]}{quoted(place)}" for place in self.places for kind in Fault]

    def compiled_by(self, factory: Callable[..., DeviceFunction], *args: object) -> DeviceFunction:
        """The device function that a factory of `kernels/udf/calls.py` makes of this."""
        _published[self.digest] = self
        return specialized(factory, repr(self.digest), *args)


def published(digest: str) -> Snapshot:
    return _published[digest]


def published_in(text: str) -> dict[str, Snapshot]:
    """The snapshots that a kernel's text names, for a process that will compile it."""
    return {digest: _published[digest] for digest in _DIGEST.findall(text)}


def publish(snapshots: dict[str, Snapshot]) -> None:
    _published.update(snapshots)


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_codes(constant)


def quoted(place: Place) -> str:
    """The end of a message, as a traceback would show the line."""
    source = linecache.getline(*place).strip()
    return f'\n  File "{place[0]}", line {place[1]}' + (f"\n    {source}" if source else "")


def _functions_in(captured: object) -> Iterator[Snapshot]:
    if isinstance(captured, Snapshot):
        yield from captured.functions
    elif isinstance(captured, ModuleSnapshot):
        yield from _functions_in(captured.attributes)
    elif isinstance(captured, tuple):
        for item in captured:
            yield from _functions_in(item)
