"""Join reordering and build-side selection, for joins whose output order does not matter."""

from __future__ import annotations

from planner.ir.expr import TRUE
from planner.ir.plan import Join, JoinKind, Plan, projected
from planner.optimizer.cardinality.plans import join_input
from planner.optimizer.driver import Descent, top_down
from planner.optimizer.editing import checks_repeats
from planner.optimizer.joins.costs import join_cost
from planner.optimizer.joins.graph import JoinGraph, is_reorderable
from planner.optimizer.joins.search import JoinSearch

_MIRRORED: dict[JoinKind, JoinKind] = {"left": "right", "right": "left"}


def order_joins(plan: Plan) -> Plan:
    """Rebuild each tree of inner, semi and anti joins in its cheapest order."""
    return top_down(plan, None, _order)


def reordered(join: Join) -> Plan:
    """Reorder only the topmost join tree, without descending into its relations."""
    graph = JoinGraph(join)
    return _cheapest(graph, tuple(graph.relations))


def choose_build_side(join: Join) -> Plan | None:
    """Swap the sides of a join that cannot be reordered, if the left is cheaper to build."""
    if join.ordered or is_reorderable(join) or checks_repeats(join) or join.how in ("semi", "anti"):
        return None
    swapped = join.swapped(_MIRRORED.get(join.how, join.how))
    return swapped.select(join.schema) if _cost(swapped) < _cost(join) else None


def _order(plan: Plan, _: None) -> Descent[None]:
    if not is_reorderable(plan):
        return Descent([(child, None) for child in plan.inputs], plan.with_inputs)
    graph = JoinGraph(plan)
    requests = [(relation, None) for relation in graph.relations]
    return Descent(requests, lambda relations: _cheapest(graph, relations))


def _cheapest(graph: JoinGraph, relations: tuple[Plan, ...]) -> Plan:
    return projected(JoinSearch(graph, relations).best(), graph.outputs)


def _cost(join: Join) -> float:
    left, right = join_input(join.left, join.left_keys), join_input(join.right, join.right_keys)
    return join_cost(left, right, join.how, has_condition=join.condition != TRUE, stored=0)
