"""Closure capture: snapshots a UDF, and rejects references to mutable state."""

from __future__ import annotations

import builtins
import contextlib
import dis
import inspect
import marshal
import sys
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import import_module
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from planner.errors import InvalidOperationError
from planner.functions.udf.snapshots import (
    Library,
    ModuleSnapshot,
    Place,
    Returns,
    Snapshot,
    TypedNumber,
    nested_codes,
    quoted,
)
from planner.ir.machine import BOOLEAN, Machine
from planner.ir.types import Boolean, DataType

# Later versions mark the objects that are shared, so equal code would give unequal bytes.
_MARSHAL_VERSION = 2
_BUILTINS = "abs bool divmod enumerate float int len max min pow range repr round str sum zip"


class Declared:
    """A function, and the type that its result must fit."""

    def __init__(self, function: Any, returns: DataType) -> None:
        self.function, self.returns = function, returns


def machine_name(dtype: DataType) -> Machine:
    return BOOLEAN if dtype == Boolean else Machine(repr(dtype).lower())


def snapshot(operation: str, function: Any, arity: int, returns: Returns | None) -> Snapshot:
    """`function` as it is now, to be called with `arity` arguments."""
    function = function.function if isinstance(function, Declared) else function
    if id(function) in _library() and arity in (1, 2):
        function = _calling(function, arity)
    function = _undecorated(function)
    if not isinstance(function, FunctionType):
        raise InvalidOperationError(
            f"{operation}: {function!r} is not a plain function. Call it from a def or a lambda."
        )
    code = function.__code__
    place = code.co_filename, code.co_firstlineno
    least = code.co_argcount - len(function.__defaults__ or ())
    if not least <= arity <= (sys.maxsize if _takes_any(code) else code.co_argcount):
        raise InvalidOperationError(
            f"{operation}: {code.co_name} takes {code.co_argcount} arguments, and would be given "
            f"{arity}.{quoted(place)}"
        )
    return _Capture(operation, place).function(function, returns)


class _References(NamedTuple):
    """What a function's bytecode refers to, each with the line of its first use."""

    globals: dict[str, int]
    cells: dict[str, int]
    attributes: frozenset[str]
    has_loop: bool


@dataclass(frozen=True)
class _Capture:
    """A line of a function that is being captured, and the functions that call it."""

    operation: str
    place: Place
    callers: tuple[FunctionType, ...] = ()

    def function(self, function: FunctionType, returns: Returns | None) -> Snapshot:
        code = function.__code__
        references, start = _read(code), code.co_firstlineno

        def at(line: int) -> _Capture:
            return _Capture(self.operation, (code.co_filename, line), (*self.callers, function))

        if function in self.callers:
            raise at(start)._refusal(f"{code.co_name} calls itself. Use a loop.")
        if any(each.co_exceptiontable for each in nested_codes(code)):
            problem = "try, with, comprehensions and generators do not compile. Use if and for."
            raise at(start)._refusal(problem)
        if code.co_kwonlyargcount and _takes_any(code):
            raise at(start)._refusal("parameters after *args do not compile. Name each.")

        def looked_up(name: str, line: int, *scopes: dict[str, Any]) -> Any:
            for scope in scopes:
                if name in scope:
                    return at(line)._value(name, scope[name], references.attributes)
            raise at(line)._refusal(f"{name!r} is not defined.")

        scopes = function.__globals__, vars(builtins)
        cells, (positional, defaults) = _cell_values(function), _without_keywords(function)
        return Snapshot(
            code.co_name,
            marshal.dumps(positional, _MARSHAL_VERSION),
            tuple((n, looked_up(n, line, *scopes)) for n, line in references.globals.items()),
            tuple(looked_up(n, references.cells.get(n, start), cells) for n in code.co_freevars),
            at(start)._value("a default", defaults, references.attributes),
            returns,
            references.has_loop,
        )

    def _value(self, name: str, value: Any, attributes: frozenset[str]) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) is tuple:
            return tuple(self._value(name, item, attributes) for item in value)
        if isinstance(value, np.generic) and value.dtype.kind in "biuf":
            return TypedNumber(value.dtype.name, value.item())
        if id(value) in _library():
            return _library()[id(value)]
        if isinstance(value, type) and issubclass(value, BaseException):
            return Library("builtins", "Exception")  # Only the place of a raise is reported.
        if isinstance(value, ModuleType):
            members = (
                (key, self._value(f"{name}.{key}", vars(value)[key], attributes - {key}))
                for key in sorted(attributes & vars(value).keys())
            )
            return ModuleSnapshot(tuple(members))
        if isinstance(value, Declared):
            return self._helper(name, value.function, machine_name(value.returns))
        if callable(value):
            return self._helper(name, value, None)
        raise self._refusal(
            f"{name} is of type {type(value).__name__}, which cannot be compiled in. Capture "
            "numbers or tuples of numbers, or pass the value as an argument."
        )

    def _helper(self, name: str, value: Any, returns: Returns | None) -> Snapshot:
        helper = _undecorated(value)
        if not isinstance(helper, FunctionType) or str(helper.__module__).startswith("numpy"):
            raise self._refusal(
                f"{name} cannot be called in a kernel. Use math, NumPy's ufuncs, or plain "
                "Python functions of numbers."
            )
        return self.function(helper, returns)

    def _refusal(self, problem: str) -> InvalidOperationError:
        return InvalidOperationError(f"{self.operation}: {problem}{quoted(self.place)}")


@lru_cache(maxsize=1024)
def _read(code: CodeType) -> _References:
    globals_: dict[str, int] = {}
    cells: dict[str, int] = {}
    attributes, has_loop = set(), False
    for each in nested_codes(code):
        for instruction in dis.get_instructions(each):
            line = (instruction.positions and instruction.positions.lineno) or each.co_firstlineno
            match instruction.opname:
                case "LOAD_GLOBAL":
                    globals_.setdefault(instruction.argval, line)
                case "LOAD_DEREF":
                    cells.setdefault(instruction.argval, line)
                case "LOAD_ATTR" | "LOAD_METHOD":
                    attributes.add(instruction.argval)
                case other:
                    has_loop |= "BACKWARD" in other
    return _References(globals_, cells, frozenset(attributes), has_loop)


@cache
def _library() -> dict[int, Library]:
    """By identity, since what a user captures need not be hashable."""
    names = {
        "builtins": _BUILTINS.split(),
        "math": dir(import_module("math")),
        "operator": import_module("operator").__all__,
        "numpy": [
            name
            for name, member in sorted(vars(np).items())
            if isinstance(member, np.ufunc)
            or (isinstance(member, type) and issubclass(member, np.number | np.bool_))
        ],
    }
    return {
        id(member): Library(module, name)
        for module in names
        for name in names[module]
        if callable(member := getattr(import_module(module), name)) and not name.startswith("_")
    }


def _cell_values(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The variable has no value yet.
            values[name] = cell.cell_contents
    return values


def _without_keywords(function: FunctionType) -> tuple[CodeType, tuple[Any, ...]]:
    """The code and defaults, with keyword-only parameters made ordinary: Numba misbinds them."""
    code, count = function.__code__, function.__code__.co_kwonlyargcount
    keywords = code.co_varnames[code.co_argcount :][:count]
    defaults = (*(function.__defaults__ or ()), *map((function.__kwdefaults__ or {}).get, keywords))
    return code.replace(co_argcount=code.co_argcount + count, co_kwonlyargcount=0), defaults


def _undecorated(function: Any) -> Any:
    """The Python function inside one that Numba has decorated."""
    return getattr(function, "py_func", function)


def _takes_any(code: CodeType) -> bool:
    return bool(code.co_flags & inspect.CO_VARARGS)


def _calling(function: Any, arity: int) -> Any:
    return (lambda a: function(a)) if arity == 1 else (lambda a, b: function(a, b))
