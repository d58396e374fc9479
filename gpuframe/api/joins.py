"""The methods that join two frames."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Self

from gpuframe.api.arguments import IntoExprs, as_expressions, flattened
from gpuframe.api.base import Planned, plan_of
from gpuframe.api.recipes import Node, Recipe, Scope
from planner.build.joins import How, JoinSides, Order, Validation, join
from planner.errors import InvalidOperationError
from planner.plan import Rows
from planner.types import Schema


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

        A pair matches only if `condition` also holds. In it, as in the result, a right column
        whose name the left has too ends in `suffix`. `validate` says on which sides a key may
        repeat. `coalesce` merges each pair of keys into one column, and is the default except in
        a full join. Rows come in the left's order, unless `maintain_order="none"` frees it.

        >>> cities = gf.DataFrame({"shop": ["south", "north"], "city": ["Nice", "Lille"]})
        >>> sales.join(cities, on="shop", how="left")["city"].to_list()
        ['Lille', 'Nice', 'Lille', None]
        """
        if on is not None:
            if left_on is not None or right_on is not None:
                raise InvalidOperationError("join: give on, or left_on and right_on, but not both.")
            left_keys = right_keys = _recipes(on)
        else:
            left_keys, right_keys = _recipes(left_on), _recipes(right_on)
        sides = JoinSides(self._plan, plan_of("join", other), suffix)
        plan = join(
            sides,
            how,
            _resolved(left_keys, sides.left.schema),
            _resolved(right_keys, sides.right.schema),
            _resolved(_recipes(condition), sides.schema),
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


def _recipes(exprs: IntoExprs) -> list[Recipe]:
    return [] if exprs is None else as_expressions([exprs])


def _resolved(recipes: Iterable[Recipe], schema: Schema) -> list[Node]:
    # The scope gets no rows, so that it refuses a Series: keys and conditions read by name.
    return Scope("join", Rows(0), schema).nodes(recipes)
