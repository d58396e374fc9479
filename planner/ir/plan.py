"""Logical plans. `planner.bind` has the constructors that check what a user wrote."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import field, replace
from functools import cached_property
from operator import attrgetter
from typing import ClassVar
from typing import Literal as OneOf

from planner.errors import SchemaError
from planner.ir.expr import TRUE, Column, Expr, Named
from planner.ir.node import Node, node, preorder
from planner.ir.source import Source
from planner.ir.types import DataType, Schema

JoinKind = OneOf["inner", "left", "right", "full", "semi", "anti"]
AsofStrategy = OneOf["backward", "forward", "nearest"]


@node
class Plan(Node):
    schema: Schema = field(init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "schema", self._schema())

    def _schema(self) -> Schema:
        raise NotImplementedError

    @property
    def inputs(self) -> tuple[Plan, ...]:
        return ()

    def with_inputs(self, inputs: tuple[Plan, ...]) -> Plan:
        return self

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return ()

    def column(self, name: str) -> Column:
        return Column(self.schema[name], name)

    @cached_property
    def all_columns(self) -> Named:
        return tuple((name, self.column(name)) for name in self.schema)

    @property
    def column_refs(self) -> tuple[Expr, ...]:
        return tuple(column for _, column in self.all_columns)

    @property
    def is_row_local(self) -> bool:
        return all(expr.is_row_local for expr in self.expressions)

    def select(self, names: Iterable[str]) -> Plan:
        """Exactly the named columns, in that order."""
        names = list(names)
        if names == list(self.schema):
            return self
        return Project(self, tuple((name, self.column(name)) for name in names))

    def append_columns(self, outputs: Named) -> Plan:
        return Project(self, self.all_columns + outputs) if outputs else self

    def rename_columns(self, names: Iterable[str]) -> Plan:
        return projected(self, zip(names, self.column_refs, strict=True))

    def sort_by(self, *keys: Expr) -> Sort:
        return Sort(self, tuple(map(SortKey, keys)))


@node
class Unary(Plan):
    input: Plan

    def _schema(self) -> Schema:
        return self.input.schema

    @property
    def inputs(self) -> tuple[Plan, ...]:
        return (self.input,)

    def with_inputs(self, inputs: tuple[Plan, ...]) -> Plan:
        return self if inputs == self.inputs else replace(self, input=inputs[0])


@node
class Scan(Plan):
    source: Source
    columns: tuple[str, ...]

    def _schema(self) -> Schema:
        return {name: self.source.schema[name] for name in self.columns}


@node
class Rows(Plan):
    """`count` rows of no columns, to compute constants and sequences on."""

    count: int

    def _schema(self) -> Schema:
        return {}


@node
class Project(Unary):
    """One output row for each input row. Aggregates in `outputs` are broadcast."""

    outputs: Named

    def _schema(self) -> Schema:
        return _schema_of((name, expr.dtype) for name, expr in self.outputs)

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return tuple(expr for _, expr in self.outputs)

    @cached_property
    def all_columns(self) -> Named:
        # A column that passes through keeps its node, or a long chain would make one at each step.
        return tuple(
            (name, expr if isinstance(expr, Column) and expr.name == name else self.column(name))
            for name, expr in self.outputs
        )


@node
class Filter(Unary):
    """The rows where `predicate` is true, in order. ANDed terms are tested left to right."""

    predicate: Expr

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return (self.predicate,)


@node
class GroupBy(Unary):
    """One row for each distinct key; with no keys, exactly one row.

    Each of `aggregates` is scalar: it reads columns only inside `Aggregate` nodes.
    """

    keys: Named
    aggregates: Named
    maintain_order: bool = False

    def _schema(self) -> Schema:
        return _schema_of((name, expr.dtype) for name, expr in self.keys + self.aggregates)

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return tuple(expr for _, expr in self.keys + self.aggregates)


@node
class SortKey(Node):
    expr: Expr
    descending: bool = False
    nulls_last: bool = False


@node
class Sort(Unary):
    """A stable sort, of which only the first `limit` rows are wanted."""

    keys: tuple[SortKey, ...]
    limit: int | None = None

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return tuple(key.expr for key in self.keys)


@node
class Slice(Unary):
    """A negative `offset` counts from the end; a `length` of None runs to the end."""

    offset: int
    length: int | None


@node
class Expand(Unary):
    """Repeat each row by its Int64 column `times`. In the output, it numbers the copies."""

    times: str

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return (self.input.column(self.times),)


@node
class Spool(Unary):
    """A subplan that several parents read. It runs once, and no filter moves into it."""


@node
class Binary(Plan):
    left: Plan
    right: Plan

    @property
    def inputs(self) -> tuple[Plan, ...]:
        return (self.left, self.right)

    def with_inputs(self, inputs: tuple[Plan, ...]) -> Plan:
        return self if inputs == self.inputs else replace(self, left=inputs[0], right=inputs[1])

    def _both_schemas(self) -> Schema:
        left, right = self.left.schema, self.right.schema
        both = {**left, **right}
        is_disjoint = len(both) == len(left) + len(right)
        return both if is_disjoint else _schema_of([*left.items(), *right.items()])


@node
class Join(Binary):
    """Pairs of rows whose keys are equal and for which `condition` is true.

    The sides share no column name. Paired keys are row-local and of one type; with no keys, every
    pair is a candidate. The right side is built into a table that the left side probes.
    """

    how: JoinKind
    left_keys: tuple[Expr, ...] = ()
    right_keys: tuple[Expr, ...] = ()
    condition: Expr = TRUE
    nulls_equal: bool = False
    ordered: bool = True
    """Rows come in the left's order, then the right's, with unmatched right rows last."""
    left_repeats_error: str | None = None
    """If set, the message of the ComputeError raised when a left key occurs twice."""
    right_repeats_error: str | None = None

    def _schema(self) -> Schema:
        both = self._both_schemas()
        return self.left.schema if self.how in ("semi", "anti") else both

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return (*self.left_keys, *self.right_keys, self.condition)

    def swapped(self, how: JoinKind) -> Join:
        """A join of the kind `how` with the sides exchanged. It drops the uniqueness checks."""
        sides, keys = (self.right, self.left), (self.right_keys, self.left_keys)
        return Join(*sides, how, *keys, self.condition, self.nulls_equal, self.ordered)


@node
class AsofJoin(Binary):
    """Each left row, in order, joined to the right row with equal keys that is closest in time.

    Names and keys are as in a `Join`, and the times are one more pair. Neither side need be sorted.
    """

    left_time: Expr
    right_time: Expr
    left_keys: tuple[Expr, ...] = ()
    right_keys: tuple[Expr, ...] = ()
    strategy: AsofStrategy = "backward"
    tolerance: int | float | None = None
    """The greatest distance, in the times' physical units. It is a float only if they are."""
    allow_exact_matches: bool = True

    def _schema(self) -> Schema:
        return self._both_schemas()

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return (self.left_time, self.right_time, *self.left_keys, *self.right_keys)


@node
class Gather(Binary):
    """The rows of `left` at the positions in `right`'s one integer column.

    A negative position counts from the end, and a null one gives a row of nulls.
    """

    OUT_OF_RANGE: ClassVar[str] = (
        "gather: an index is out of range. Indices run from -height to height - 1."
    )

    def _schema(self) -> Schema:
        return self.left.schema


@node
class Concat(Plan):
    """The rows of `parts`, which have one schema, one part after another."""

    parts: tuple[Plan, ...]

    def _schema(self) -> Schema:
        return self.parts[0].schema

    @property
    def inputs(self) -> tuple[Plan, ...]:
        return self.parts

    def with_inputs(self, inputs: tuple[Plan, ...]) -> Plan:
        return self if inputs == self.parts else Concat(inputs)


@node
class Extension(Plan):
    """A blocking operator that a client defines, like DataFusion's `UserDefinedLogicalNode`.

    It reads only its `expressions`, and passes no column through. It registers its lowering with
    `lower_node`, and its partitioned execution with `split_extension`.
    """

    order_sensitive: ClassVar[bool] = True

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return tuple(column for each in self.inputs for column in each.column_refs)

    def with_expressions(self, new: Mapping[Expr, Expr]) -> Plan:
        return self

    def estimate_rows(self) -> int:
        raise NotImplementedError

    def describe(self) -> str:
        return ""

    def describe_partitioning(self) -> str:
        raise NotImplementedError


def scan(source: Source) -> Scan:
    return Scan(source, tuple(source.schema))


def projected(plan: Plan, outputs: Iterable[tuple[str, Expr]]) -> Plan:
    """A `Project`, or `plan` itself if the projection is the identity."""
    named = tuple(outputs)
    return plan if is_identity(named, plan) else Project(plan, named)


def is_identity(outputs: Named, source: Plan) -> bool:
    return len(outputs) == len(source.schema) and all(
        isinstance(expr, Column) and expr.name == name == original
        for (name, expr), original in zip(outputs, source.schema, strict=True)
    )


def walk_plan(root: Plan) -> Iterator[Plan]:
    """Each distinct subplan once, parents first."""
    return preorder([root], attrgetter("inputs"))


def unused_name(stem: str, *taken: Iterable[str]) -> str:
    """A name for a helper column that collides with none in `taken`."""
    names = set().union(*taken)
    while stem in names:
        stem += "_"
    return stem


def _schema_of(columns: Iterable[tuple[str, DataType]]) -> Schema:
    pairs = list(columns)
    schema = dict(pairs)
    if len(schema) < len(pairs):
        name = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise SchemaError(f"Two output columns are named {name!r}. Rename one with alias().")
    return schema


def bottom_up(root: Plan, visit: Callable[[Plan, Plan], Plan]) -> Plan:
    """`visit` takes a node with its inputs rewritten, and the node as it was."""
    done: dict[Plan, Plan] = {}
    for plan in inputs_first(root):
        done[plan] = visit(plan.with_inputs(tuple([done[child] for child in plan.inputs])), plan)
    return done[root]


def inputs_first(root: Plan) -> list[Plan]:
    """Each distinct subplan once, after all of its inputs."""
    order, seen = [], {root}
    stack = [(root, iter(root.inputs))]
    while stack:
        for child in stack[-1][1]:
            if child not in seen:
                seen.add(child)
                stack.append((child, iter(child.inputs)))
                break
        else:
            order.append(stack.pop()[0])
    return order
