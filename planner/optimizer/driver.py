"""The rule driver, which applies rules bottom-up or top-down.

Traversals are iterative and visit a shared subplan once, so a plan may be deep or a wide DAG.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Generic, NamedTuple, TypeVar

from planner.ir.plan import Plan, Spool, bottom_up, inputs_first, walk_plan

Kinds = type[Plan] | tuple[type[Plan], ...]
_P = TypeVar("_P", bound=Plan)
_Context = TypeVar("_Context", bound=Hashable)


@dataclass(frozen=True)
class Rule:
    """A rewrite of a whole plan that keeps its schema and its meaning."""

    rewrite: Callable[[Plan], Plan]
    concerns: Kinds = Plan
    """The rule is skipped for a plan with no such node."""


class Descent(NamedTuple, Generic[_Context]):
    """One step of a top-down rule: a context for each input, and how to rebuild the node."""

    inputs: Sequence[tuple[Plan, _Context]]
    rebuild: Callable[[tuple[Plan, ...]], Plan]


def apply_rules(plan: Plan, rules: Iterable[Rule]) -> Plan:
    kinds = set(map(type, walk_plan(plan)))
    for rule in rules:
        if any(issubclass(kind, rule.concerns) for kind in kinds):
            rewritten = rule.rewrite(plan)
            if rewritten != plan:
                _check_schema(rule.rewrite.__name__, plan, rewritten)
                plan, kinds = rewritten, set(map(type, walk_plan(rewritten)))
    return plan


def at_each(kind: type[_P], rewrite: Callable[[_P], Plan | None]) -> Rule:
    """A bottom-up rule that applies `rewrite` to each node of a kind. None keeps the node."""

    def visit(plan: Plan, _original: Plan) -> Plan:
        if isinstance(plan, kind) and (replacement := rewrite(plan)):
            _check_schema(rewrite.__name__, plan, replacement)
            return replacement
        return plan

    return Rule(lambda root: bottom_up(root, visit), kind)


def top_down(
    root: Plan,
    context: _Context,
    visit: Callable[[Plan, _Context], Descent[_Context]],
    merge: Callable[[_Context, _Context], _Context] = lambda first, _: first,
) -> Plan:
    """Rewrite each node once for each distinct context that its parents pass down.

    The input of a `Spool` node is rewritten only once, for the `merge` of its contexts.
    """
    contexts: dict[Plan, dict[_Context, None]] = {root: {context: None}}
    visited: list[tuple[Plan, _Context, Descent[_Context]]] = []
    for plan in reversed(inputs_first(root)):
        descents = {each: visit(plan, each) for each in contexts.get(plan, ())}
        if isinstance(plan, Spool) and len(descents) > 1:
            merged = reduce(merge, (descent.inputs[0][1] for descent in descents.values()))
            inputs = [(plan.input, merged)]
            descents = {each: descent._replace(inputs=inputs) for each, descent in descents.items()}
        for each, descent in descents.items():
            visited.append((plan, each, descent))
            for child, child_context in descent.inputs:
                contexts.setdefault(child, {})[child_context] = None
    done: dict[tuple[Plan, _Context], Plan] = {}
    for plan, each, descent in reversed(visited):
        done[plan, each] = descent.rebuild(tuple(done[request] for request in descent.inputs))
    return done[root, context]


def _check_schema(rule: str, before: Plan, after: Plan) -> None:
    if list(before.schema.items()) != list(after.schema.items()):
        raise AssertionError(f"The rule {rule} changed {before.schema} into {after.schema}.")
