"""Iterative post-order traversals of a plan, which visit a shared subplan once."""

from __future__ import annotations

from collections.abc import Callable

from planner.ir.plan import Plan


def bottom_up(root: Plan, visit: Callable[[Plan, Plan], Plan]) -> Plan:
    """`visit` takes a node with its inputs rewritten, and the node as it was."""
    done: dict[Plan, Plan] = {}
    for plan in inputs_first(root):
        done[plan] = visit(plan.with_inputs(tuple(done[child] for child in plan.inputs)), plan)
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
