"""Typed instructions to the text of an LLVM function.

NVVM reads only typed pointers, and LLVM accepts them too. Variables are stack slots, which the
optimizer turns into registers.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Mapping, Sequence

from gpuframe.compiler.instructions import (
    BUILT_IN,
    Array,
    Compute,
    Jump,
    Kernel,
    Label,
    Literal,
    Operand,
    Operation,
    Switch,
    Variable,
)
from planner.ir.machine import BOOLEAN, FLOAT32, FLOAT64, Machine

_OF_INTEGERS = {
    "+": "add",
    "-": "sub",
    "*": "mul",
    "<<": "shl",
    ">>": "ashr",
    "&": "and",
    "|": "or",
    "^": "xor",
    "<": "icmp slt",
    "<=": "icmp sle",
    ">": "icmp sgt",
    ">=": "icmp sge",
    "==": "icmp eq",
    "!=": "icmp ne",
}
_OF_FLOATS = {
    "+": "fadd",
    "-": "fsub",
    "*": "fmul",
    "/": "fdiv",
    "<": "fcmp olt",
    "<=": "fcmp ole",
    ">": "fcmp ogt",
    ">=": "fcmp oge",
    "==": "fcmp oeq",
    "!=": "fcmp une",
}


def llvm_type(machine: Machine) -> str:
    """A Boolean is a bit in a register and a byte in memory."""
    if machine.is_pointer:
        return f"{_stored_type(machine.pointee)}*"
    return "i1" if machine is BOOLEAN else _stored_type(machine)


def _stored_type(machine: Machine) -> str:
    return {FLOAT32: "float", FLOAT64: "double"}.get(machine) or f"i{8 * machine.nbytes}"


def _returned_type(results: Sequence[Variable]) -> str:
    return f"{{{', '.join(llvm_type(each.machine) for each in results)}}}" if results else "void"


class FunctionWriter:
    """A device function takes flattened operands, and returns a struct of its flattened results."""

    def __init__(self, kernel: Kernel, symbols: Mapping[Operation, str]) -> None:
        self._symbols, self.resident_blocks = symbols, kernel.resident_blocks
        self.has_switch = any(isinstance(each, Switch) for each in kernel.body)
        self._entry: list[str] = []
        self._lines: list[str] = []
        self._names: dict[Variable | Label, str] = {}
        self._declarations: dict[str, None] = {}
        self.parameter_types = [llvm_type(each.machine) for each in kernel.parameters]
        for index, parameter in enumerate(kernel.parameters):
            self._write(parameter, f"%p{index}")
        for instruction in kernel.body:
            self._instruction(instruction)

    def text(self, result: str, leading: Iterable[str] = ()) -> str:
        """The function `kernel`, which returns `result` and ignores its `leading` parameters."""
        own = (f"{kind} %p{index}" for index, kind in enumerate(self.parameter_types))
        head = f"define {result.split()[0]} @kernel({', '.join([*leading, *own])}) {{"
        body = ["entry:", *self._entry, *self._lines, f"ret {result}"]
        return "\n".join([head, *body, "}", *self._declarations])

    def _instruction(self, instruction: Compute | Array | Label | Jump | Switch) -> None:
        match instruction:
            case Compute(operation, results, operands) if operation.name in BUILT_IN:
                machine = results[0].machine if results else BOOLEAN
                value = self._built_in(operation.name, machine, operands)
                for result in results:
                    self._write(result, value)
            case Compute():
                self._call(instruction)
            case Array(result, length):
                kind, name = _stored_type(result.machine.pointee), f"%a{len(self._entry)}"
                self._entry.append(f"{name} = alloca {kind}, i32 {length}, align 16")
                self._write(result, name)
            case Label():
                self._lines += f"br {self._label(instruction)}", f"{self._names[instruction]}:"
            case Jump(to, unless):
                following = f"next{len(self._lines)}"
                test = f"{self._typed(unless)}, label %{following}, " if unless else ""
                self._lines += f"br {test}{self._label(to)}", f"{following}:"
            case Switch(subject, cases):
                kind = llvm_type(subject.machine)
                table = " ".join(f"{kind} {i}, {self._label(each)}" for i, each in enumerate(cases))
                default = self._label(cases[0])
                self._lines.append(f"switch {self._typed(subject)}, {default} [{table}]")
                self._lines.append(f"next{len(self._lines)}:")

    def _built_in(self, name: str, machine: Machine, operands: tuple[Operand, ...]) -> str:
        first = operands[0].machine
        if name in _OF_INTEGERS or name in _OF_FLOATS:
            opcode = (_OF_FLOATS if first.is_float else _OF_INTEGERS)[name]
            return self._emit(f"{opcode} {self._typed(operands[0])}, {self._read(operands[1])}")
        if name == "select":
            return self._emit(f"select {', '.join(map(self._typed, operands))}")
        if name in ("advance", "load", "store"):
            return self._access(name, operands)
        if llvm_type(first) == llvm_type(machine):
            return self._read(operands[0])
        opcode = "bitcast" if name == "reinterpret" else _conversion(first, machine)
        return self._emit(f"{opcode} {self._typed(operands[0])} to {llvm_type(machine)}")

    def _access(self, name: str, operands: tuple[Operand, ...]) -> str:
        pointer, index, *stored = operands
        element = pointer.machine.pointee
        kind = _stored_type(element)
        address = self._emit(f"getelementptr {kind}, {self._typed(pointer)}, {self._typed(index)}")
        if name == "load":
            value = self._emit(f"load {kind}, {kind}* {address}")
            return self._emit(f"trunc i8 {value} to i1") if element is BOOLEAN else value
        if name == "store":
            value = self._read(stored[0])
            value = self._emit(f"zext i1 {value} to i8") if element is BOOLEAN else value
            self._lines.append(f"store {kind} {value}, {kind}* {address}")
        return address

    def _call(self, call: Compute) -> None:
        kind, symbol = _returned_type(call.results), self._symbols[call.operation]
        parameters = ", ".join(llvm_type(each.machine) for each in call.operands)
        self._declarations[f"declare {kind} @{symbol}({parameters})"] = None
        text = f"call {kind} @{symbol}({', '.join(map(self._typed, call.operands))})"
        if not call.results:
            self._lines.append(text)
            return
        returned = self._emit(text)
        for index, result in enumerate(call.results):
            self._write(result, self._emit(f"extractvalue {kind} {returned}, {index}"))

    def _emit(self, instruction: str) -> str:
        name = f"%t{len(self._lines)}"
        self._lines.append(f"{name} = {instruction}")
        return name

    def _label(self, label: Label) -> str:
        return f"label %{self._names.setdefault(label, f'block{len(self._names)}')}"

    def _slot(self, variable: Variable) -> str:
        kind = llvm_type(variable.machine)
        if variable not in self._names:
            self._names[variable] = name = f"%v{len(self._entry)}"
            self._entry.append(f"{name} = alloca {kind}")
        return f"{kind}* {self._names[variable]}"

    def _write(self, variable: Variable, value: str) -> None:
        if variable.is_temporary:
            self._names[variable] = value
        else:
            self._lines.append(
                f"store {llvm_type(variable.machine)} {value}, {self._slot(variable)}"
            )

    def _read(self, operand: Operand) -> str:
        if isinstance(operand, Literal):
            if operand.machine.is_float:  # LLVM spells either width as the bits of a double.
                return f"0x{struct.pack('>d', operand.value).hex()}"
            return str(operand.value)
        if operand.is_temporary:
            return self._names[operand]
        return self._emit(f"load {llvm_type(operand.machine)}, {self._slot(operand)}")

    def _typed(self, operand: Operand) -> str:
        return f"{llvm_type(operand.machine)} {self._read(operand)}"


def _conversion(source: Machine, goal: Machine) -> str:
    if source.is_pointer:
        return "bitcast" if goal.is_pointer else "ptrtoint"
    if goal.is_pointer:
        return "inttoptr"
    if source.is_float:
        if goal.is_float:
            return "fpext" if goal is FLOAT64 else "fptrunc"
        return "fptosi" if goal.limits.low else "fptoui"
    is_signed = source is not BOOLEAN and source.limits.low < 0
    if goal.is_float:
        return "sitofp" if is_signed else "uitofp"
    if source is not BOOLEAN and goal.nbytes < source.nbytes:
        return "trunc"
    return "sext" if is_signed else "zext"
