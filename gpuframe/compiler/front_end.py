"""Kernel text to typed instructions.

The text is a small subset of Python. The front end knows its control flow, casts, operators and
memory accesses. Everything else is a call of a device function, whose meaning is Numba's.

A variable has the type of its first assignment. A list, as in `[a, b]`, is a pointer to a copy of
its items, so that one device function serves any number of them.
"""

from __future__ import annotations

import ast
import math
from collections.abc import Callable
from typing import Any

from gpuframe import locks
from gpuframe.compiler.expressions import Emitter, Value, flattened, shape_of
from gpuframe.compiler.instructions import (
    Array,
    Jump,
    Kernel,
    Label,
    Literal,
    Operand,
    Operation,
    Shape,
    Switch,
    Variable,
)
from planner.ir.machine import BOOLEAN, FLOAT64, INT64, INT128, Machine

ResultOf = Callable[[Operation], Shape]
"""The type that a call of a device function returns."""

MACHINES: dict[str, Machine] = {
    **{machine: machine for machine in Machine if machine.nbytes},
    "text": INT128,
    "int": INT64,
    "float": FLOAT64,
    "bool": BOOLEAN,
    "Block": INT64.pointer,
}
"""The types that casts and annotations name."""

_SYMBOLS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_LITERAL_TYPES: dict[type, Machine] = {bool: BOOLEAN, int: INT64, float: FLOAT64}
_ZERO, _ONE = Literal(INT64, 0), Literal(INT64, 1)


def parse(text: str, result_of: ResultOf) -> Kernel:
    """The function `kernel` of a module whose other statements are imports and constants."""
    with locks.parsing:
        *header, kernel = ast.parse(text).body
    assert isinstance(kernel, ast.FunctionDef)
    return _Parser(header, result_of).kernel(kernel)


class _Parser(Emitter):
    def __init__(self, header: list[ast.stmt], result_of: ResultOf) -> None:
        super().__init__()
        self._result_of = result_of
        self._names: dict[str, Value] = {}
        self._functions: dict[str, str] = {}
        self._single: set[str] = set()
        """Arrays of one element, which are held as variables."""
        self._loop_ends: list[Label] = []
        for node in header:
            if isinstance(node, ast.ImportFrom):
                for each in node.names:
                    self._functions[each.asname or each.name] = f"{node.module}.{each.name}"
            elif isinstance(node, ast.Assign):
                name = _name(node.targets[0])
                if isinstance(node.value, ast.Constant):
                    self._names[name] = self._value(node.value)
                else:
                    self._functions[name] = self._function(node.value)

    def kernel(self, node: ast.FunctionDef) -> Kernel:
        parameters = {
            each.arg: Variable(_annotated(each.annotation), False, 1) for each in node.args.args
        }
        self._names |= parameters
        self._run(node.body)
        resident = self._names.get("RESIDENT_BLOCKS")
        blocks = int(resident.value) if isinstance(resident, Literal) else None
        return Kernel(tuple(parameters.values()), self.body, blocks)

    def _function(self, node: ast.expr) -> str:
        """A device function's expression, with every name in full."""
        match node:
            case ast.Name(name):
                return self._functions.get(name) or f"primitives.{name}"
            case ast.Call(factory, args):
                return f"{self._function(factory)}({', '.join(map(self._function, args))})"
        return ast.unparse(node)

    def _run(self, statements: list[ast.stmt]) -> None:
        for node in statements:
            match node:
                case ast.Assign([target], ast.Call(ast.Name("registers"), [length, element])):
                    self._declare(_name(target), self._operand(length), MACHINES[_name(element)])
                case ast.Assign([target], value):
                    assert not isinstance(target, ast.Tuple) or not isinstance(value, ast.Tuple)
                    self._assign(target, self._value(value))
                case ast.AugAssign(target, op, value):
                    operands = self._operand(target), self._operand(value)
                    self._assign(target, self.binary(_SYMBOLS[type(op)], *operands))
                case ast.Expr(value):
                    self._value(value)
                case ast.If():
                    self._if(node)
                case ast.For():
                    self._for(node)
                case ast.While():
                    self._while(node)
                case ast.Break():
                    self.body.append(Jump(self._loop_ends[-1]))
                case ast.Match():
                    self._match(node)
                case _:
                    raise NotImplementedError(ast.unparse(node))

    def _declare(self, name: str, length: Operand, element: Machine) -> None:
        assert isinstance(length, Literal)
        if length.value == 1:
            self._single.add(name)
            self._names[name] = Variable(element)
        else:
            self._names[name] = self._array(int(length.value), element)

    def _array(self, length: int, element: Machine) -> Variable:
        self.body.append(Array(pointer := Variable(element.pointer, False, 1), length))
        return pointer

    def _assign(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name):
            if target.id not in self._names:
                self._names[target.id] = _variables(value)
            self._copy_all(self._names[target.id], value)
        elif isinstance(target, ast.Tuple):
            assert isinstance(value, list)
            for pair in zip(target.elts, value, strict=True):
                self._assign(*pair)
        else:
            assert isinstance(target, ast.Subscript) and not isinstance(value, list)
            array = self._operand(target.value)
            if self._is_single(target):
                self._copy_all(array, self.cast(value, array.machine))
            else:
                self.store(array, self._operand(target.slice), value)

    def _copy_all(self, variables: Value, value: Value) -> None:
        for variable, part in zip(flattened(variables), flattened(value), strict=True):
            assert isinstance(variable, Variable)
            assert part.machine is variable.machine, f"{part.machine} into {variable.machine}"
            self.copy(variable, part)

    def _jump_unless(self, test: ast.expr) -> Label:
        self.body.append(Jump(label := Label(), self.cast(self._operand(test), BOOLEAN)))
        return label

    def _if(self, node: ast.If) -> None:
        end = self._jump_unless(node.test)
        self._run(node.body)
        if node.orelse:
            otherwise, end = end, Label()
            self.body += Jump(end), otherwise
            self._run(node.orelse)
        self.body.append(end)

    def _while(self, node: ast.While) -> None:
        self.body.append(head := Label())
        self._loop_ends.append(self._jump_unless(node.test))
        self._run(node.body)
        self.body += Jump(head), self._loop_ends.pop()

    def _for(self, node: ast.For) -> None:
        """Over `range(stop)`, or a range with a positive step that a device function returns."""
        match node.iter:
            case ast.Call(ast.Name("range"), [length]):
                bounds = [_ZERO, self._operand(length), _ONE]
            case _:
                bounds = flattened(self._value(node.iter))
        if bounds == [_ZERO, _ONE, _ONE]:
            self._names[_name(node.target)] = _ZERO
            self._run(node.body)
            return
        index, stop, step = Variable(INT64), Variable(INT64), Variable(INT64)
        self._copy_all([index, stop, step], [self.cast(each, INT64) for each in bounds])
        self._names[_name(node.target)] = index
        self.body.append(head := Label())
        self._loop_ends.append(Label())
        self.body.append(Jump(self._loop_ends[-1], self.binary("<", index, stop)))
        self._run(node.body)
        self.copy(index, self.binary("+", index, step))
        self.body += Jump(head), self._loop_ends.pop()

    def _match(self, node: ast.Match) -> None:
        """The cases count from zero."""
        cases, end = tuple(Label() for _ in node.cases), Label()
        self.body.append(Switch(self._operand(node.subject), cases))
        for label, case in zip(cases, node.cases, strict=True):
            self.body.append(label)
            self._run(case.body)
            self.body.append(Jump(end))
        self.body.append(end)

    def _operand(self, node: ast.expr) -> Operand:
        value = _EXPRESSIONS[type(node)](self, node)
        assert not isinstance(value, list), ast.unparse(node)
        return value

    def _value(self, node: ast.expr) -> Value:
        return _EXPRESSIONS[type(node)](self, node)

    def _variable(self, node: ast.Name) -> Value:
        return self._names[node.id]

    def _constant(self, node: ast.Constant) -> Value:
        assert isinstance(node.value, int | float)
        return Literal(_LITERAL_TYPES[type(node.value)], node.value + 0)

    def _math_constant(self, node: ast.Attribute) -> Value:
        return Literal(FLOAT64, getattr(math, node.attr))

    def _tuple(self, node: ast.Tuple) -> Value:
        return list(map(self._value, node.elts))

    def _list(self, node: ast.List) -> Value:
        items = list(map(self._operand, node.elts))
        pointer = self._array(len(items), items[0].machine)
        for index, item in enumerate(items):
            self.store(pointer, Literal(INT64, index), item)
        return pointer

    def _subscript(self, node: ast.Subscript) -> Value:
        base, index = self._value(node.value), self._operand(node.slice)
        if isinstance(base, list):
            assert isinstance(index, Literal)
            return base[int(index.value)]
        return base if self._is_single(node) else self.load(base, index)

    def _is_single(self, node: ast.Subscript) -> bool:
        return isinstance(node.value, ast.Name) and node.value.id in self._single

    def _binary(self, node: ast.BinOp) -> Value:
        left, right = self._operand(node.left), self._operand(node.right)
        return self.binary(_SYMBOLS[type(node.op)], left, right)

    def _comparison(self, node: ast.Compare) -> Value:
        (op,), (right,) = node.ops, node.comparators
        return self.binary(_SYMBOLS[type(op)], self._operand(node.left), self._operand(right))

    def _unary(self, node: ast.UnaryOp) -> Value:
        operand = self._operand(node.operand)
        if isinstance(node.op, ast.Not):
            return self.binary("^", self.cast(operand, BOOLEAN), Literal(BOOLEAN, 1))
        if isinstance(node.op, ast.Invert):
            return self.binary("^", operand, Literal(operand.machine, -1))
        if isinstance(node.operand, ast.Constant) and isinstance(operand, Literal):
            # The sign is part of the literal, or `int128(-n)` would wrap to 64 bits first.
            return Literal(operand.machine, -operand.value)
        return self.negate(operand)

    def _conditional(self, node: ast.IfExp) -> Value:
        otherwise, end = self._jump_unless(node.test), Label()
        result = _variables(value := self._value(node.body))
        self._copy_all(result, value)
        self.body += Jump(end), otherwise
        self._copy_all(result, self._value(node.orelse))
        self.body.append(end)
        return result

    def _call(self, node: ast.Call) -> Value:
        args = node.args
        match node.func.id if isinstance(node.func, ast.Name) else "":
            case name if name in MACHINES:
                return self.cast(self._operand(args[0]), MACHINES[name])
            case "select":
                return self.select(self._operand(args[0]), *map(self._value, args[1:]))
            case "advance":
                pointer, count = map(self._operand, args)
                return self.compute("advance", pointer.machine, pointer, self.cast(count, INT64))
            case "pointer_to":
                return self.cast(self._operand(args[0]), MACHINES[_name(args[1])].pointer)
            case "reinterpret":
                return self.compute("reinterpret", MACHINES[_name(args[1])], self._operand(args[0]))
            case "bits_of":
                return self.compute(
                    "reinterpret", INT64, self.cast(self._operand(args[0]), FLOAT64)
                )
            case "float_from":
                return self.compute(
                    "reinterpret", FLOAT64, self.cast(self._operand(args[0]), INT64)
                )
        values = list(map(self._value, args))
        operation = Operation(self._function(node.func), tuple(map(shape_of, values)))
        return self.call(operation, self._result_of(operation), values)


_EXPRESSIONS: dict[type[ast.expr], Callable[[_Parser, Any], Value]] = {
    ast.Name: _Parser._variable,
    ast.Constant: _Parser._constant,
    ast.Attribute: _Parser._math_constant,
    ast.Tuple: _Parser._tuple,
    ast.List: _Parser._list,
    ast.Subscript: _Parser._subscript,
    ast.BinOp: _Parser._binary,
    ast.Compare: _Parser._comparison,
    ast.UnaryOp: _Parser._unary,
    ast.IfExp: _Parser._conditional,
    ast.Call: _Parser._call,
}


def _name(node: ast.expr) -> str:
    assert isinstance(node, ast.Name), ast.unparse(node)
    return node.id


def _annotated(node: ast.expr | None) -> Machine:
    if isinstance(node, ast.Subscript):
        return _annotated(node.slice).pointer
    assert node is not None
    return MACHINES[_name(node)]


def _variables(like: Value) -> Value:
    return list(map(_variables, like)) if isinstance(like, list) else Variable(like.machine)
