"""Device functions from the snapshots of users' functions."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from itertools import takewhile
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from gpuframe.compiler.udf.instrumentation import Checks, Instrumentation, install
from planner.errors import GpuFrameError, InvalidOperationError
from planner.functions.udf.snapshots import (
    Library,
    ModuleSnapshot,
    Snapshot,
    TypedNumber,
    published,
    quoted,
)
from planner.physical.abi import Fault

_REASON_LINES = 2


def user_compiler(device: Callable[..., Any], compiler: str) -> Callable[..., Any]:
    """The primitive `user_function`, for a target whose compiler is the package so named."""

    def user_function(digest: str, checks: Checks, stand_ins: Mapping[Any, Any]) -> Any:
        install(import_module(f"{compiler}.rewrites"), import_module(f"{compiler}.ir"))
        snapshot = published(digest)
        sites = {place: 1 + len(Fault) * index for index, place in enumerate(snapshot.places)}
        return _Thawing(device, sites, checks, stand_ins).value(snapshot)

    return user_function


@dataclass(frozen=True)
class _Thawing:
    device: Callable[..., Any]
    sites: dict[tuple[str, int], int]
    checks: Checks
    stand_ins: Mapping[Any, Any]

    def value(self, frozen: Any) -> Any:
        match frozen:
            case tuple():
                return tuple(map(self.value, frozen))
            case TypedNumber(dtype=dtype, value=number):
                return np.dtype(dtype).type(number)
            case Library(module=module, name=name):
                member = getattr(import_module(module), name)
                return self.stand_ins.get(member, member)
            case ModuleSnapshot(attributes=attributes):
                namespace = ModuleType("module")
                vars(namespace).update(self.value(attributes))
                return namespace
            case Snapshot():
                return self._function(frozen)
        return frozen

    def _function(self, snapshot: Snapshot) -> Any:
        code = snapshot.code
        scope = {"__name__": "user", **dict(self.value(snapshot.globals))}
        cells = tuple(map(CellType, self.value(snapshot.cells)))
        function = FunctionType(code, scope, None, self.value(snapshot.defaults) or None, cells)
        plan = Instrumentation(self.sites, self.checks, _zero_of(snapshot.returns))
        vars(function)["instrumentation"] = plan
        dispatcher = self.device(function)
        dispatcher.get_call_template = _blaming(code, dispatcher.get_call_template)
        return dispatcher


def _zero_of(returns: str | tuple[str, ...] | None) -> object:
    if isinstance(returns, tuple):
        return tuple(map(_zero_of, returns))
    return returns and np.dtype(returns.replace("boolean", "bool")).type(0)


def _blaming(code: CodeType, compile_call: Callable[..., Any]) -> Callable[..., Any]:
    """Report a compile error at the user's line. Numba passes our own error up unchanged."""

    def compile_or_blame(*args: Any) -> Any:
        try:
            return compile_call(*args)
        except GpuFrameError:
            raise
        except Exception as error:
            place = code.co_filename, _line_at_fault(code, error)
            message = f"{code.co_name} cannot be compiled: {_reason(error)}{quoted(place)}"
            raise InvalidOperationError(message) from None

    return compile_or_blame


def _line_at_fault(code: CodeType, error: Exception) -> int:
    """The GPU's compiler drops an error's `loc`, so the line comes from its report."""
    name = re.escape(Path(code.co_filename).name)
    named = re.findall(rf'File "(?:.*/)?{name}", line (\d+)', _report(error))
    own = {line for _, _, line in code.co_lines()}
    return next((line for line in map(int, named) if line in own), code.co_firstlineno)


def _report(error: Exception) -> str:
    """Numba colours its reports wherever colorama is installed."""
    return re.sub(r"\x1b\[[\d;]*m", "", str(error))


def _reason(error: Exception) -> str:
    """The start of Numba's report, which goes on to list every overload that it tried."""
    if isinstance(error, KeyError):
        return f"Numba lacks {error} on this target."
    lines = [line.strip() for line in _report(error).splitlines() if line.strip()]
    report = takewhile(lambda line: not line.startswith(("File ", "During: ")), lines)
    return " ".join([line for line in report if not line.startswith("Failed in")][:_REASON_LINES])
