"""What is built ahead: the generic kernels, and the closed set of operations that pipelines use.

It is read from the source of `gpuframe.kernels`, since importing that would load Numba.
"""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from gpuframe import locks
from gpuframe.compiler.front_end import MACHINES
from gpuframe.compiler.instructions import Operation, Shape
from planner.ir.machine import BOOLEAN, FLOAT32, FLOAT64, INT64, INT128, STORED, Machine
from planner.physical.abi import SCAN_OPERATORS, SCAN_WIDTHS

_KERNELS = Path(__file__).parents[1] / "kernels"
_WORDS = INT64.pointer
_ADD = "scan.operators.add"
_CARRY, _REPRODUCIBLE_CARRY = "scan.lookback.tile_carry", "scan.reproducible.reproducible_carry"

_MATHS = "acos asin atan cos cosh exp fabs log log10 log1p log2 sin sinh sqrt tan tanh"
_FROM_LIBRARIES = (
    *(Operation(f"numeric.maths.{name}", (FLOAT64,)) for name in _MATHS.split()),
    *(Operation(f"numeric.maths.{name}", (FLOAT64, FLOAT64)) for name in ("atan2", "pow")),
    Operation("numeric.maths.fabs", (FLOAT32,)),
    *(Operation("primitives.load_if", (BOOLEAN, each.pointer, INT64)) for each in STORED),
    Operation("primitives.issue_loads", ()),
    Operation("primitives.ballot", (BOOLEAN,)),
    Operation("primitives.block_memory", (_WORDS,)),
)


@cache
def operations() -> tuple[Operation, ...]:
    """Every call of a device function that an interpreted pipeline of built-in functions makes."""
    return *_coded_scans(), *_exported(), *_scan_operators(), *_FROM_LIBRARIES


@cache
def generic_kernels() -> dict[str, ast.FunctionDef]:
    """The undecorated functions whose first parameter is a `Block`, by their paths."""
    return {
        path: node
        for path, node in _functions()
        if not node.decorator_list and ast.unparse(node.args).startswith("block: Block")
    }


@cache
def definitions() -> list[tuple[str, ast.stmt]]:
    """Each module's name, with each of its statements."""
    with locks.parsing:
        return [
            (".".join(path.relative_to(_KERNELS).with_suffix("").parts), node)
            for path in sorted(_KERNELS.rglob("*.py"))
            for node in ast.parse(path.read_bytes()).body
        ]


def _functions() -> Iterator[tuple[str, ast.FunctionDef]]:
    for module, node in definitions():
        if isinstance(node, ast.FunctionDef):
            yield f"{module}.{node.name}", node


def _exported() -> Iterator[Operation]:
    aliases: dict[str, ast.expr] = {}
    constraints: dict[str, list[ast.expr]] = {}
    for _, statement in definitions():
        match statement:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name("TypeVar"), [_, *choices])):
                constraints[name] = choices
            case ast.Assign([ast.Name(name)], ast.Subscript() as meaning):
                aliases[name] = meaning
    for path, node in _functions():
        if "exported" in map(ast.unparse, node.decorator_list):
            names = (each.id for each in ast.walk(node.args) if isinstance(each, ast.Name))
            variables = sorted(constraints.keys() & set(names))
            for chosen in itertools.product(*(constraints[name] for name in variables)):
                scope = aliases | dict(zip(variables, chosen, strict=True))
                yield Operation(
                    path, tuple(_shape(each.annotation, scope) for each in node.args.args)
                )


def _shape(annotation: ast.expr | None, scope: dict[str, ast.expr]) -> Shape:
    match annotation:
        case ast.Name(name):
            return MACHINES.get(name) or _shape(scope[name], scope)
        case ast.Subscript(ast.Name("Pointer"), element):
            return Machine(f"{_shape(element, scope)}*")
        case ast.Subscript(ast.Name("tuple"), ast.Tuple(fields)):
            return tuple(_shape(each, scope) for each in fields)
    raise TypeError("each parameter of an exported function needs a machine type")


def _scan_operators() -> Iterator[Operation]:
    """A rolling window also calls its operator directly, to merge two scans' states."""
    for path, kind, fields in SCAN_OPERATORS:
        state = Machine(kind) if fields == 1 else (Machine(kind),) * fields
        yield Operation(path, (state, state))


def _coded_scans() -> Iterator[Operation]:
    for width in reversed(SCAN_WIDTHS):
        coded, state = f"scan.coded.coded_operator({width})", (INT64,) * (1 + width)
        yield from _segmented_scan(coded, state, (_CARRY, _REPRODUCIBLE_CARRY))
    yield _carry(_CARRY, _ADD, INT64)  # Compaction's.


def fused_sums() -> Iterator[Operation]:
    """The commonest scans of fused kernels, which joins and windows use."""
    for state in INT64, FLOAT64, INT128:
        yield Operation(f"scan.lookback.warp_scan({_ADD})", (state, state))
        yield _carry(_CARRY, _ADD, state)
        yield _carry(_CARRY, f"scan.operators.pair_op({_ADD}, {_ADD})", (state, INT64))
        yield from _segmented_scan(_ADD, state, (_CARRY,))


def _segmented_scan(operator: str, total: Shape, carries: tuple[str, ...]) -> Iterator[Operation]:
    segmented, state = f"scan.operators.restarting({operator})", (total, BOOLEAN)
    yield from (_carry(factory, segmented, state) for factory in carries)
    yield Operation(f"scan.lookback.restarting_warp_scan({operator})", (state, state))
    yield Operation(segmented, (state, state))


def _carry(factory: str, operator: str, state: Shape) -> Operation:
    return Operation(f"{factory}({operator})", (_WORDS, _WORDS, _WORDS, INT64, state, state))
