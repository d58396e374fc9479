"""Unbound expressions, and the scope that binds them to a schema as typed nodes."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial

from gpuframe.api.expr import interning
from gpuframe.columns.table import Table
from planner import limits
from planner.bind.checks import require_name
from planner.bind.expressions.aggregates import row_wise
from planner.bind.relations.columns import drop, select
from planner.errors import InvalidOperationError, SQLError, ambiguity, too_deep, unknown_column
from planner.ir.expr import Expr, Named
from planner.ir.plan import Plan, Scan, scan
from planner.ir.types import Schema
from planner.sql import Role, parse_expression

Node = Expr
_LEVELS_DESCRIBED = 6


class UnboundExpr:
    """How to make one or more named nodes in a scope. The first of `inputs` names the result."""

    __slots__ = ("details", "inputs", "label", "levels", "make")

    def __init__(
        self,
        label: str,
        make: Callable[[ExprScope], Named],
        inputs: Sequence[UnboundExpr] = (),
        details: Sequence[object] = (),
    ) -> None:
        self.label, self.make, self.inputs, self.details = label, make, inputs, details
        self.levels: int = max([each.levels for each in inputs]) + 1 if inputs else 0

    def describe(self, levels: int = _LEVELS_DESCRIBED) -> str:
        if not levels:
            return "..."
        parts = [*(each.describe(levels - 1) for each in self.inputs), *map(repr, self.details)]
        return f"{self.label}({', '.join(parts)})"


class ExprScope:
    """The columns that the expressions of one operation see. Each expression is bound once."""

    def __init__(
        self,
        operation: str,
        plan: Plan,
        schema: Schema | None = None,
        group_keys: Collection[str] = (),
    ) -> None:
        self.operation = operation
        self.plan = plan
        """The operation's input, which gains a column for each Series among the operands."""
        self.schema = plan.schema if schema is None else schema
        self._group_keys = group_keys
        self._attached: list[str] = []
        self._resolved: dict[UnboundExpr, Named] = {}

    def resolve(self, unbound: UnboundExpr) -> Named:
        if (outputs := self._resolved.get(unbound)) is None:
            limits.admit_expression(self.operation, unbound.levels)
            outputs = self._resolved[unbound] = unbound.make(self)
        return outputs

    def outputs(self, unbound_exprs: Iterable[UnboundExpr]) -> Named:
        try:
            return tuple([output for unbound in unbound_exprs for output in self.resolve(unbound)])
        except RecursionError:
            raise too_deep(self.operation) from None

    def nodes(self, unbound_exprs: Iterable[UnboundExpr]) -> list[Node]:
        return [node for _, node in self.outputs(unbound_exprs)]

    def column(self, name: str) -> Named:
        if name not in self.schema and (name == "*" or is_pattern(name)):
            return self.matching(name)
        if name not in self.schema:
            raise unknown_column(self.operation, name, self.schema)
        return ((name, interning.column(self.schema[name], name)),)

    def matching(self, selector: str) -> Named:
        """The columns, but for group keys, that "*" or a pattern stands for."""
        others = (name for name in self.schema if name not in self._group_keys)
        names = (name for name in others if name_matches(name, selector))
        return tuple((name, interning.column(self.schema[name], name)) for name in names)

    def column_or_sql(self, text: str, role: Role) -> Named:
        if text in self.schema or text == "*" or is_pattern(text) or ambiguity(text, self.schema):
            return self.column(text)
        try:
            return (parse_expression(text, self.schema, self.operation, role),)
        except SQLError:
            if text.isidentifier():
                raise unknown_column(self.operation, text, self.schema) from None
            raise

    def attach(self, series: Table) -> Named:
        """A Series' one column, placed beside the input's."""
        ((name, column),) = series.columns.items()
        frame = self.plan.source if isinstance(self.plan, Scan) else None
        if not isinstance(frame, Table):
            raise InvalidOperationError(
                f"{self.operation}: the Series {name!r} has no rows to line up with here. "
                "Add it to a DataFrame with with_columns(), then refer to it by name."
            )
        if frame.rows != series.rows or frame.target is not series.target:
            raise InvalidOperationError(
                f"{self.operation}: the Series {name!r} has {series.rows} rows on "
                f"{series.target.name}, and what it is used with has {frame.rows} on "
                f"{frame.target.name}. Both must have the same length and target."
            )
        place = name if frame.columns.get(name) is column else f"<series {series.serial}>"
        if place not in frame.columns:
            self._attached.append(place)
            columns = {**frame.columns, place: column}
            self.plan = scan(Table(frame.target, columns, frame.rows, frame.metadata, frame.label))
        return ((name, self.plan.column(place)),)

    def without_attached(self, result: Plan) -> Plan:
        return drop(result, self._attached, strict=False) if self._attached else result


def is_pattern(name: str) -> bool:
    return name.startswith("^") and name.endswith("$")


def name_matches(name: str, selector: str) -> bool:
    """`selector` is a name, "*", or a regular expression that starts with ^ and ends with $."""
    try:
        return selector in (name, "*") or (is_pattern(selector) and bool(re.search(selector, name)))
    except re.error as error:
        raise InvalidOperationError(
            f"col: {selector!r} is not a regular expression: {error}. Correct it."
        ) from None


def selection(operation: str, plan: Plan, unbound_exprs: Iterable[UnboundExpr]) -> Plan:
    scope = ExprScope(operation, plan)
    outputs = scope.outputs(unbound_exprs)
    return select(scope.plan, outputs)


def single(unbound: UnboundExpr) -> UnboundExpr:
    """Bind `unbound` where exactly one column is expected."""

    def make(scope: ExprScope) -> Named:
        if len(outputs := scope.resolve(unbound)) != 1:
            raise InvalidOperationError(
                f"{scope.operation}: {unbound.describe()} stands for {len(outputs)} columns, where "
                "one is needed. Write it for one column at a time."
            )
        return outputs

    return UnboundExpr("single", make, (unbound,))


def columns_named(names: Sequence[str]) -> UnboundExpr:
    for name in names:
        require_name("col", name)
    return UnboundExpr("col", lambda scope: sum(map(scope.column, names), ()), (), names)


EVERY_COLUMN = UnboundExpr("col", lambda scope: scope.matching("*"), (), ("*",))
"""Unlike `col("*")`, it is not taken for the name of a column that is called "*"."""


def constant(label: str, name: str, node: Node, details: Sequence[object] = ()) -> UnboundExpr:
    outputs = ((name, node),)
    return UnboundExpr(label, lambda _: outputs, (), details)


def combined(
    label: str, function: Callable[..., Node], inputs: Sequence[UnboundExpr], *details: object
) -> UnboundExpr:
    """`function` of the inputs' nodes. Inputs of several columns pair up; single ones repeat."""

    def make(scope: ExprScope) -> Named:
        resolved = [scope.resolve(each) for each in inputs]
        widths = set(map(len, resolved)) - {1}
        if not widths:
            return ((resolved[0][0][0], function(*[each[0][1] for each in resolved])),)
        if len(widths) > 1:
            raise InvalidOperationError(
                f"{scope.operation}: the operands of {label} stand for different numbers of "
                f"columns, {sorted(widths)}. Give each the same number, or one."
            )
        width = widths.pop()
        operands = zip(
            *(each * width if len(each) == 1 else each for each in resolved), strict=True
        )
        return tuple([(row[0][0], function(*[node for _, node in row])) for row in operands])

    return UnboundExpr(label, make, inputs, details)


def row_by_row(
    label: str, function: Callable[..., Node], inputs: Sequence[UnboundExpr], *details: object
) -> UnboundExpr:
    return combined(label, partial(row_wise, label, function), inputs, *details)


def called(name: str, *inputs: UnboundExpr, options: tuple[object, ...] = ()) -> UnboundExpr:
    return combined(name, partial(interning.row_wise_call, name, options), inputs, *options)


def renamed(
    label: str, unbound: UnboundExpr, new_name: Callable[[str], str], *details: object
) -> UnboundExpr:
    def make(scope: ExprScope) -> Named:
        return tuple([(new_name(name), node) for name, node in scope.resolve(unbound)])

    return UnboundExpr(label, make, (unbound,), details)


def aliased(unbound: UnboundExpr, name: str) -> UnboundExpr:
    require_name("alias", name)
    return renamed("alias", unbound, lambda _: name, name)


def named_after_source(unbound: UnboundExpr) -> UnboundExpr:
    """`unbound` under the name of the first column that it reads."""

    def make(scope: ExprScope) -> Named:
        source = unbound
        while source.inputs:
            reading = (each for each in source.inputs if _reads_columns(scope, each))
            source = next(reading, source.inputs[0])
        return scope.resolve(combined("name.keep", lambda _, node: node, (source, unbound)))

    return UnboundExpr("name.keep", make, (unbound,))


def _reads_columns(scope: ExprScope, unbound: UnboundExpr) -> bool:
    return any(node.columns for _, node in scope.resolve(unbound))
