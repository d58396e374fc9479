"""Placement of prefix scans: equal ones are shared, neighbours fused, and unread ones dropped."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import is_dataclass, replace

from planner.physical.steps import Check, FilterRows, PrefixScan, Step, Warn
from planner.physical.values import Apply, Load, Position, ScanOp, ScanResult, Value, reached_from

# A tile's state is held in registers several times over while it looks back.
_MAX_SHARED_FIELDS = 12


def with_scan_op(steps: Sequence[Step], op: ScanOp) -> tuple[list[Step], ScanOp]:
    """The steps with a scan added, and that scan or an equal one that they have already."""
    for step in reversed(steps):
        if isinstance(step, FilterRows):
            break
        for other in step.totals if isinstance(step, PrefixScan) else ():
            if (other.operator, other.inputs) == (op.operator, op.inputs):
                return list(steps), other
    for index in reversed(range(len(steps))):
        step, later = steps[index], steps[index + 1 :]
        if isinstance(step, PrefixScan):
            if _can_join(op, step, later):
                return [*steps[:index], replace(step, totals=(*step.totals, op)), *later], op
            break
    return [*steps, PrefixScan((op,))], op


def _can_join(op: ScanOp, scan: PrefixScan, later: Sequence[Step]) -> bool:
    """Fusing moves it ahead of `later`, so those may only be checks of `scan`'s own results."""
    results = {*scan.totals, scan.position}
    return (
        sum(len(each.terms) for each in (*scan.totals, op)) <= _MAX_SHARED_FIELDS
        and not results & scans_read_by(*op.inputs)
        and all(
            isinstance(step, Check | Warn) and results & scans_read_by(step.condition)
            for step in later
        )
    )


def without_unread_scan_ops(steps: Sequence[Step]) -> tuple[Step, ...]:
    if not any(isinstance(step, PrefixScan) and step.totals for step in steps):
        return tuple(steps)
    kept: list[Step] = []
    read: set[ScanOp | Position] = set()
    for step in reversed(steps):
        if not isinstance(step, PrefixScan):
            read |= scans_read_by(*values_in(step))
            kept.append(step)
        elif (totals := tuple(op for op in step.totals if op in read)) or step.position:
            read |= scans_read_by(*(value for op in totals for value in op.inputs))
            kept.append(replace(step, totals=totals))
    return tuple(reversed(kept))


def scans_read_by(*roots: Value) -> set[ScanOp | Position]:
    """The scans whose results the values read, other than through another scan."""
    return {
        value.op if isinstance(value, ScanResult) else value
        for value in reached_from(*roots)
        if isinstance(value, ScanResult | Position)
    }


def substituted(roots: Sequence[Value], replacements: Mapping[Value, Value]) -> tuple[Value, ...]:
    done = dict(replacements)

    def visit(value: Value) -> Value:
        if value not in done:
            done[value] = value
            if isinstance(value, Apply):
                when = value.when and visit(value.when)
                args = tuple([visit(arg) for arg in value.args])
                done[value] = replace(value, args=args, when=when)
            elif isinstance(value, Load):
                done[value] = Load(value.machine, *map(visit, value.operands))
        return done[value]

    return tuple(map(visit, roots))


def values_in(holder: object) -> Iterator[Value]:
    if isinstance(holder, Value):
        yield holder
    elif isinstance(holder, tuple) or is_dataclass(holder):
        for part in holder if isinstance(holder, tuple) else vars(holder).values():
            yield from values_in(part)
