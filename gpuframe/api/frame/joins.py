"""The methods that join two frames."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Self

from gpuframe.api.expr.arguments import IntoExpr, IntoExprs, as_optional_expressions, flattened
from gpuframe.api.expr.unbound import ExprScope, Node, UnboundExpr, single
from gpuframe.api.frame.base import Planned, plan_of
from planner.bind.relations.asof import Tolerance, join_asof
from planner.bind.relations.joins import How, JoinSides, Order, Validation, join
from planner.errors import InvalidOperationError
from planner.ir.plan import AsofStrategy, Rows
from planner.ir.types import Schema


class Joins(Planned):
    def join(
        self,
        other: Planned,
        on: IntoExprs = None,
        how: How = "inner",
        *,
        left_on: IntoExprs = None,
        right_on: IntoExprs = None,
        condition: IntoExprs = None,
        suffix: str = "_right",
        validate: Validation = "m:m",
        nulls_equal: bool = False,
        coalesce: bool | None = None,
        maintain_order: Order = None,
    ) -> Self:
        """Pair this frame's rows with those of `other` whose keys are equal.

        A pair matches only if `condition` also holds. In it, as in the result, a right column that
        has a left column's name gets `suffix`. `validate` says on which sides a key may repeat.
        `coalesce` merges each pair of keys into one column, and is the default except in a full
        join. Rows come in the left's order, unless `maintain_order="none"`.

        >>> cities = gf.DataFrame({"shop": ["south", "north"], "city": ["Nice", "Lille"]})
        >>> sales.join(cities, on="shop", how="left")["city"].to_list()
        ['Lille', 'Nice', 'Lille', None]
        """
        left_keys, right_keys = _for_each_side("join", on=on, left_on=left_on, right_on=right_on)
        sides = JoinSides(self._plan, plan_of("join", other), suffix)
        plan = join(
            sides,
            how,
            _resolved("join", left_keys, sides.left.schema),
            _resolved("join", right_keys, sides.right.schema),
            _resolved("join", as_optional_expressions(condition), sides.schema),
            validate=validate,
            nulls_equal=nulls_equal,
            coalesce=coalesce,
            maintain_order=maintain_order,
        )
        return self._from_plan(plan)

    def join_where(
        self, other: Planned, *predicates: IntoExprs, how: How = "inner", suffix: str = "_right"
    ) -> Self:
        """Join on any predicates over the columns of both frames, named as in `join`."""
        if not (conditions := flattened(predicates)):
            raise InvalidOperationError("join_where: give at least one predicate.")
        return self.join(other, how=how, condition=conditions, suffix=suffix)

    def join_asof(
        self,
        other: Planned,
        *,
        left_on: IntoExpr = None,
        right_on: IntoExpr = None,
        on: IntoExpr = None,
        by_left: IntoExprs = None,
        by_right: IntoExprs = None,
        by: IntoExprs = None,
        strategy: AsofStrategy = "backward",
        suffix: str = "_right",
        tolerance: Tolerance = None,
        coalesce: bool = True,
        allow_exact_matches: bool = True,
        check_sortedness: bool = True,
    ) -> Self:
        """Give each row the row of `other` with the same `by` keys that is closest in `on`.

        That is the last row at or before it, the first at or after it (`"forward"`), or the
        `"nearest"`. A row with no match within `tolerance` gets nulls. Neither frame need be
        sorted, so `check_sortedness` has no effect. Rows stay in order.

        >>> offers = gf.DataFrame({"units": [1, 4], "discount": [0.0, 0.1]})
        >>> sales.join_asof(offers, on="units")["discount"].to_list()
        [0.0, 0.1, None, 0.0]
        """
        times = _for_each_side("join_asof", on=on, left_on=left_on, right_on=right_on)
        keys = _for_each_side("join_asof", by=by, by_left=by_left, by_right=by_right)
        if list(map(len, times)) != [1, 1]:
            raise InvalidOperationError(
                "join_asof: give one column as on, or one each as left_on and right_on."
            )
        sides = JoinSides(self._plan, plan_of("join_asof", other), suffix)
        (left_time, *left_keys), (right_time, *right_keys) = (
            _resolved("join_asof", [single(time), *own_keys], side.schema)
            for (time,), own_keys, side in zip(times, keys, (sides.left, sides.right), strict=True)
        )
        plan = join_asof(
            sides,
            (left_time, right_time),
            left_keys,
            right_keys,
            strategy=strategy,
            tolerance=tolerance,
            allow_exact_matches=allow_exact_matches,
            coalesce=coalesce,
        )
        return self._from_plan(plan)


def _for_each_side(
    operation: str, **arguments: IntoExprs
) -> tuple[list[UnboundExpr], list[UnboundExpr]]:
    """`arguments` are the one for both sides, the left's own and the right's own."""
    both, left, right = arguments.values()
    if both is not None and (left is not None or right is not None):
        advice = "give {}, or {} and {}, but not both.".format(*arguments)
        raise InvalidOperationError(f"{operation}: {advice}")
    if both is not None:
        left = right = flattened([both])
    return as_optional_expressions(left, "join key"), as_optional_expressions(right, "join key")


def _resolved(operation: str, unbound_exprs: Iterable[UnboundExpr], schema: Schema) -> list[Node]:
    # The scope gets no rows, so that it refuses a Series: keys and conditions read by name.
    return ExprScope(operation, Rows(0), schema).nodes(unbound_exprs)
