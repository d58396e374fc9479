"""Numba compiles a device function, for given argument types, to LLVM IR that a kernel can link."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from llvmlite import ir
from numba import types

from gpuframe.compiler.instructions import DeviceCode, Operation, Shape, leaves
from planner.ir.machine import BOOLEAN, Machine

_REFERENCE = re.compile(r"\b((?:\w+\.)+)(\w+)")
_MANGLED = re.compile(r'@("?)_ZN')
_DEFINITION = re.compile(r"^define (?!internal|private|linkonce_odr)", re.MULTILINE)


def wrapper_text(operation: Operation) -> str:
    """A module whose function `kernel` takes the flattened operands and makes the call."""
    numbers = itertools.count()

    def spelled(shape: Shape) -> str:
        if isinstance(shape, tuple):
            return f"({''.join(f'{spelled(part)}, ' for part in shape)})"
        return f"x{next(numbers)}"

    parameters = (
        f"x{number}: {f'Pointer[{each.pointee}]' if each.is_pointer else each}"
        for number, each in enumerate(leaves(operation.operands))
    )
    lines = [
        "from .primitives import *",
        *(
            f"from .{path[:-1]} import {name} as {(path + name).replace('.', '_')}"
            for path, name in _REFERENCE.findall(operation.name)
        ),
        f"function = {operation.name.replace('.', '_')}",
        f"def kernel({', '.join(parameters)}):",
        f"    return function{spelled(operation.operands)}",
    ]
    return "\n".join(lines)


def entry_module(symbol: str, compiled: Any, caller: Any) -> ir.Module:
    """Hides Numba's calling convention: the function `symbol` returns a struct of flat results.

    `caller` is whichever of Numba's objects emits calls on this target.
    """
    context, signature = compiled.target_context, compiled.signature
    module = context.create_module(symbol)
    fields = [context.get_value_type(kind) for kind in _numba_leaves(signature.return_type)]
    returned = ir.LiteralStructType(fields) if fields else ir.VoidType()
    parameters = [context.get_value_type(kind) for kind in signature.args]
    entry = ir.Function(module, ir.FunctionType(returned, parameters), symbol)
    entry.attributes.add("alwaysinline")
    builder = ir.IRBuilder(entry.append_basic_block())
    _, value = caller.call_internal_no_propagate(builder, compiled.fndesc, signature, entry.args)
    if not fields:
        builder.ret_void()
        return module
    flat = returned(ir.Undefined)
    for index, leaf in enumerate(_llvm_leaves(builder, signature.return_type, value)):
        flat = builder.insert_value(flat, leaf, index)
    builder.ret(flat)
    return module


def linkable(symbol: str, compiled: Any, modules: Iterable[str]) -> DeviceCode:
    """Numba numbers its symbols within a process, so two processes may give one name to different
    bodies. A prefix keeps them apart, and weak linkage drops each body once it is inlined."""
    renamed = (_MANGLED.sub(rf"@\1{symbol}_ZN", module) for module in modules)
    weak = tuple(_DEFINITION.sub("define linkonce_odr ", module) for module in renamed)
    return DeviceCode(symbol, _shape(compiled.signature.return_type), weak)


def _parts(kind: Any) -> list[Any] | None:
    if isinstance(kind, types.RangeType):
        return [kind.dtype] * 3
    return list(kind) if isinstance(kind, types.BaseTuple) else [] if kind == types.void else None


def _shape(kind: Any) -> Shape:
    if (parts := _parts(kind)) is not None:
        return tuple(map(_shape, parts))
    if isinstance(kind, types.CPointer):
        return Machine(f"{_shape(kind.dtype)}*")
    return BOOLEAN if isinstance(kind, types.Boolean) else Machine(str(types.unliteral(kind)))


def _numba_leaves(kind: Any) -> list[Any]:
    parts = _parts(kind)
    return [kind] if parts is None else [leaf for part in parts for leaf in _numba_leaves(part)]


def _llvm_leaves(builder: Any, kind: Any, value: Any) -> Iterator[Any]:
    if (parts := _parts(kind)) is None:
        yield value
    for index, part in enumerate(parts or ()):
        yield from _llvm_leaves(builder, part, builder.extract_value(value, index))
