"""Plans that can be cached, because they hold stand-ins where the tables go.

A table owns device memory, which a cache of finished plans would never let go of.
"""

from __future__ import annotations

from collections.abc import Sequence

from planner.ir.plan import Binary, Concat, Plan, Unary
from planner.optimizer.driver import inputs_first


class PreparedStatement:
    def __init__(self, plan: Plan, stand_ins: Sequence[Plan]) -> None:
        self._nodes = inputs_first(plan)
        self._stand_ins = stand_ins
        self._latest: tuple[list[str], dict[str, str]] = [], {}
        """The digests of the last tables, and the digest that each node had over them."""

    def filled(self, tables: Sequence[Plan]) -> Plan:
        """The plan over `tables`, which have the schemas of the stand-ins."""
        identity = [table.digest for table in tables]
        last_identity, known = self._latest
        done = {each.digest: table for each, table in zip(self._stand_ins, tables, strict=True)}
        for node in self._nodes:
            if node.digest not in done:
                inputs = tuple([done[each.digest] for each in node.inputs])
                done[node.digest] = (
                    _copy(node, inputs, known[node.digest])
                    if identity == last_identity and known
                    else node.with_inputs(inputs)
                )
        self._latest = identity, {digest: node.digest for digest, node in done.items()}
        return done[self._nodes[-1].digest]


def _copy(node: Plan, inputs: tuple[Plan, ...], digest: str) -> Plan:
    """`with_inputs`, less the work on the digest and the schema, which is most of its cost."""
    copy = object.__new__(type(node))
    copy.__dict__.update(node.__dict__, digest=digest)
    if isinstance(node, Unary):
        copy.__dict__["input"] = inputs[0]
    elif isinstance(node, Binary):
        copy.__dict__.update(left=inputs[0], right=inputs[1])
    elif isinstance(node, Concat):
        copy.__dict__["parts"] = inputs
    return copy
