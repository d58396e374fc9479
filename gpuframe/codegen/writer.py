"""Scheduling the row IR into loops over a tile.

A thread holds ROWS rows. Its work is a sequence of `for j in range(ROWS)` loops, which the GPU's
compiler unrolls. A new loop starts only when a load of the current one is about to be used, so
that a tile's loads are all in flight together. A value that outlives its loop goes in an array.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from planner.ir.machine import BOOLEAN, FLOAT32, FLOAT64, INT32, INT128, VOID, Machine
from planner.physical.device import DeviceFunction, spelling
from planner.physical.values import (
    OPERATORS,
    YES,
    Address,
    Apply,
    Argument,
    Blob,
    Constant,
    Heap,
    Load,
    Row,
    Value,
)

Parameter = Argument | Address | Blob | Heap
INDENT = "    "


@dataclass
class _Variable:
    machine: Machine
    loop: int
    is_load: bool = False
    last_loop: int = 0


@dataclass
class _Loop:
    before: list[str] = field(default_factory=list)
    body: list[str] = field(default_factory=list)


class TileWriter:
    """Lines name variables as `{v3}`, since whether one is an array is known only at the end."""

    def __init__(self) -> None:
        self.parameters: dict[Parameter, str] = {}
        self.imports: dict[str, set[str]] = defaultdict(set)
        self.made: dict[str, str] = {}
        """The module-level name of each specialized device function, by its factory call."""
        self.setup: list[str] = []
        """Lines before the first tile."""
        self.calls = 0
        """The number of guarded calls. They hold loops, which unrolling would copy."""
        self._module_of: dict[str, str] = {}
        self._texts: dict[Value, str] = {}
        self._uniform: set[Value] = set()
        self._variables: dict[str, _Variable] = {}
        self._loops = [_Loop(body=["alive[j] = int32(j * WARP) < left"])]

    def imported(self, function: DeviceFunction) -> str:
        module, name, text = spelling(function)
        # Two modules may use one name, and the later import would hide the earlier.
        is_taken = self._module_of.setdefault(name, module) != module
        alias = f"{module}.{name}".replace(".", "_") if is_taken else name
        self.imports[module].add(f"{name} as {alias}" if is_taken else name)
        if text == name:
            return alias
        return self.made.setdefault(alias + text.removeprefix(name), f"f{len(self.made)}")

    def line(self, text: str) -> None:
        self._loops[-1].body.append(text)

    def between_loops(self, *lines: str) -> None:
        """End the current loop. `lines` run once for each thread before the next one."""
        self._loops.append(_Loop(list(lines)))

    def before_loop(self, line: str) -> None:
        self._loops[-1].before.append(line)

    def variable(self, machine: Machine, *, is_load: bool = False) -> str:
        name, loop = f"v{len(self._variables)}", len(self._loops) - 1
        self._variables[name] = _Variable(machine, loop, is_load, loop)
        return f"{{{name}}}"

    def define(self, value: Value, text: str) -> None:
        self._texts[value] = text

    def live_and(self, condition: Value) -> str:
        return "alive[j]" if condition == YES else f"alive[j] & {self.use(condition)}"

    def fetch(self, values: Iterable[Value]) -> None:
        """Issue every load that `values` need, in order of dependency depth."""
        self._issue_loads(self._unwritten(values))

    def ready(self, *values: Value) -> None:
        """Compute `values`, in a loop where all of them can be used."""
        needed = self._unwritten(values)
        self._issue_loads(needed)
        self._write_all([value for value in needed if value not in self._texts])
        self._await(values)

    def use(self, value: Value) -> str:
        """The text of a value that is ready."""
        text = self._texts[value]
        if isinstance(value, Apply) and value.operation == "tuple":
            return "(" + "".join(f"{self.use(word)}, " for word in value.args).rstrip() + ")"
        if isinstance(value, Apply) and value.operation == "array":
            return f"[{', '.join(map(self.use, value.args))}]"
        return self.mention(text)

    def argument(self, value: Value) -> str:
        """A device function takes integers as int64, so that few forms of it are needed."""
        return f"int64({self.use(value)})" if value.machine == INT32 else self.use(value)

    def mention(self, text: str) -> str:
        if variable := self._variables.get(text.strip("{}")):
            variable.last_loop = len(self._loops) - 1
        return text

    def carried_bytes(self) -> int:
        """Register pressure: the most bytes per row that are live from one loop to the next."""
        return max(
            sum(
                max(4, variable.machine.nbytes)
                for variable in self._variables.values()
                if variable.loop <= loop < variable.last_loop
            )
            for loop in range(len(self._loops))
        )

    def arrays(self) -> dict[str, Machine]:
        """The variables that outlive their loop, and their machine types."""
        return {name: v.machine for name, v in self._variables.items() if v.last_loop > v.loop}

    def tile(self) -> list[str]:
        names = {n: f"{n}[j]" if v.last_loop > v.loop else n for n, v in self._variables.items()}
        lines = []
        for loop in self._loops:
            lines += loop.before
            if loop.body:
                lines += ["for j in range(ROWS):", *(INDENT + line for line in loop.body)]
        return [line.format_map(names) for line in lines]

    def _unwritten(self, roots: Iterable[Value]) -> list[Value]:
        """Operands first. Expressions can be deep, so this keeps its own stack."""
        order: dict[Value, None] = {}
        path: list[Value] = []
        remaining = [iter(roots)]
        while remaining:
            for value in remaining[-1]:
                if value not in self._texts and value not in order:
                    path.append(value)
                    remaining.append(iter(value.operands))
                    break
            else:
                remaining.pop()
                if path:
                    order[path.pop()] = None
        return list(order)

    def _issue_loads(self, needed: list[Value]) -> None:
        loads = [value for value in needed if isinstance(value, Load)]
        if len(loads) > 1:
            depths: dict[Value, int] = {}
            for value in needed:
                deepest = max([0] + [depths.get(operand, 0) for operand in value.operands])
                depths[value] = deepest + isinstance(value, Load)
            loads.sort(key=depths.__getitem__)
        for load in loads:
            self._write_all(self._unwritten([load]))

    def _write_all(self, in_order: list[Value]) -> None:
        for value in in_order:
            self._await(value.operands)
            self._texts[value] = self._write(value)

    def _await(self, values: Iterable[Value]) -> None:
        for value in values:
            variable = self._variables.get(self._texts[value].strip("{}"))
            if variable and variable.is_load and variable.loop == len(self._loops) - 1:
                self.between_loops("issue_loads()")

    def _write(self, value: Value) -> str:
        match value:
            case Constant():
                self._uniform.add(value)
                return _constant(value)
            case Argument() | Address() | Blob() | Heap():
                self._uniform.add(value)
                return self._parameter(value)
            case Row():
                return "(first + j * WARP)"
            case Load():
                name = self.variable(value.machine, is_load=True)
                pointer, index = self.use(value.pointer), self.argument(value.index)
                args = self.live_and(value.when), pointer, index
                self.line(f"{name} = {value.machine}(load_if({', '.join(args)}))")
                return name
            case Apply():
                return self._apply(value)
        raise AssertionError(f"{value} is used before its scan")

    def _parameter(self, value: Parameter) -> str:
        name = self.parameters[value] = f"a{len(self.parameters)}"
        if value.machine == INT128:
            return f"(int128({name}_high) << 64 | int128(uint64({name})))"
        return f"{value.machine}({name})" if value.machine in (INT32, FLOAT32, BOOLEAN) else name

    def _apply(self, value: Apply) -> str:
        if value.operation in ("tuple", "array"):
            return ""
        if isinstance(value.operation, str):
            text = OPERATORS[value.operation].format(*map(self.use, value.args))
        else:
            text = f"{self.imported(value.operation)}({', '.join(map(self.argument, value.args))})"
        if value.field is not None:
            text += f"[{value.field}]"
        if value.machine == VOID:
            assert value.when is not None
            self.line(f"if {self.live_and(value.when)}:")
            self.line(INDENT + text)
            return ""
        if not _keeps_type(value):
            text = f"{value.machine}({text})"
        if value.when is not None:
            self.calls += value.loops
            text += f" if {self.live_and(value.when)} else {value.machine}(0)"
        elif all(arg in self._uniform for arg in value.args):
            self._uniform.add(value)
            self.setup.append(f"{(name := f'u{len(self._uniform)}')} = {text}")
            return name
        self.line(f"{(name := self.variable(value.machine))} = {text}")
        return name


def _keeps_type(value: Apply) -> bool:
    """Whether the result has its planned type without a cast."""
    if value.operation == "convert" or value.operation not in OPERATORS:
        return False
    return value.machine != INT32 or value.operation == "select"


def _constant(value: Constant) -> str:
    if value.machine == BOOLEAN:
        return str(bool(value.value))
    if isinstance(value.value, float) and not math.isfinite(value.value):
        name = "nan" if math.isnan(value.value) else "inf"
        return f"{value.machine}({'-' * (value.value < 0)}math.{name})"
    if value.machine == FLOAT64:
        return repr(float(value.value))
    return f"{value.machine}({value.value + 0!r})"
