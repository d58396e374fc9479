"""Code for a single-pass scan: warp reductions, a look-back for the carry, then warp scans."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from gpuframe.codegen.coded_scans import with_coded_operator
from gpuframe.codegen.sections import KernelSections
from planner.ir.machine import BOOLEAN, INT64
from planner.physical.device import kernels
from planner.physical.steps import PrefixScan, WrongGuess
from planner.physical.values import NO, Position, ScanOp

_operators = kernels.scan.operators
_lookback = kernels.scan.lookback


@dataclass(frozen=True)
class _Field:
    """One component of a fused scan's state."""

    variable: str
    operator: str
    identity: str
    nbytes: int
    warp_total: str
    finish: Callable[[], None]
    """Writes each row's result, once `variable` holds the total of all earlier warps."""


def write_scan(sections: KernelSections, step: PrefixScan) -> None:
    writer = sections.writer
    if sections.problems and isinstance(sections.problems[-1], WrongGuess):
        # The compiler sinks a test that is read only at the kernel's end, and would then spill the
        # tested values around the scan. Reporting here pins it.
        writer.between_loops(sections.report())
    sections.rounds_by_tile |= step.reproducible or bool(step.rows_per_thread)
    if not sections.has_coded_scans:
        _write_fused(sections, step)
        return
    # The interpreter has a look-back for each single state, and none for their combinations.
    for op in step.totals:
        coded, results = with_coded_operator(op)
        _write_fused(sections, replace(step, totals=(coded,), position=None))
        for result, decoded in zip(op.results, results, strict=True):
            writer.ready(decoded)
            writer.define(result, writer.use(decoded))
    if step.position:
        _write_fused(sections, replace(step, totals=(), reproducible=False))


def _write_fused(sections: KernelSections, step: PrefixScan) -> None:
    writer, name = sections.writer, f"scan{sections.scratch_words}"
    writer.ready(*(value for op in step.totals for value in op.inputs))
    fields = [_total(sections, total, f"{name}_{index}") for index, total in enumerate(step.totals)]
    if step.position:
        fields.append(_count(sections, step.position, f"{name}_count"))

    operators = [each.operator for each in fields]
    combine = _nested(operators, lambda a, b: sections.call(_operators.pair_op, a, b))
    carry = (
        kernels.scan.reproducible.reproducible_carry if step.reproducible else _lookback.tile_carry
    )
    sections.definitions.append(f"{name}_carry = {sections.call(carry, combine)}")
    sections.rows_per_thread = sections.rows_per_thread or step.rows_per_thread
    published = f"advance(status, STATUS_WORDS + tiles * {sections.state_words})"
    scratch = f"advance(scratch, {sections.scratch_words})"
    state, nothing, own = (
        _nested([getattr(each, text) for each in fields], "({}, {})".format)
        for text in ("variable", "identity", "warp_total")
    )
    writer.between_loops(
        f"{state} = {name}_carry(status, {published}, {scratch}, tile, {nothing}, {own})"
    )
    pieces = sum(each.nbytes for each in fields) // 4
    sections.state_words += 2 * pieces if step.reproducible else pieces
    # A state for each warp and one for the earlier tiles, in 32-bit pieces.
    warps = sections.profile.block // sections.profile.warp
    sections.scratch_words += (warps + 1) * -(-pieces // 2)
    for each in fields:
        each.finish()


def _total(sections: KernelSections, op: ScanOp, state: str) -> _Field:
    writer, restarts = sections.writer, op.restart != NO or sections.has_coded_scans
    operator, machines = writer.imported(op.operator), [term.machine for term in op.terms]
    warp_scan = _lookback.restarting_warp_scan if restarts else _lookback.warp_scan
    scan = sections.call(warp_scan, operator)
    if restarts:
        segmented, operator = sections.call(_operators.restarting, operator), f"{state}_join"
        sections.definitions.append(f"{operator} = {segmented}")

    def packed(fields: Sequence[str], flag: str) -> str:
        text = fields[0] if len(fields) == 1 else f"({', '.join(fields)})"
        return f"({text}, {flag})" if restarts else text

    def term() -> str:
        own = packed([writer.use(value) for value in op.terms], writer.use(op.restart))
        return f"select(alive[j], {own}, {identity})"

    neutral = zip(machines, map(writer.use, op.identity), strict=True)
    identity = packed([f"{machine}({text})" for machine, text in neutral], "False")
    sections.definitions.append(f"{state}_warp = {scan}")
    writer.before_loop(f"{state} = {identity}")
    commutes = op.commutes and op.restart == NO
    if commutes:
        # Later tiles wait for this total, so reduce per lane first, which reorders the rows.
        writer.line(f"{state} = {operator}({state}, {term()})")
        warp_total = f"{state}_warp({identity}, {state})[1]"
    else:
        within_warp, flag = list(map(writer.variable, machines)), writer.variable(BOOLEAN)
        writer.line(f"{packed(within_warp, flag)}, {state} = {state}_warp({state}, {term()})")
        warp_total = state

    def finish() -> None:
        results = list(map(writer.variable, machines))
        for value, name in zip(op.results, results, strict=True):
            writer.define(value, name)
        assigned = packed(results, f"{state}_restarted")
        if commutes:
            writer.line(f"{assigned}, {state} = {state}_warp({state}, {term()})")
        else:
            own = packed(
                list(map(writer.mention, within_warp)), writer.mention(flag) if restarts else ""
            )
            writer.line(f"{assigned} = {operator}({state}, {own})")

    nbytes = sum(max(4, machine.nbytes) for machine in machines) + 4 * restarts
    return _Field(state, operator, identity, nbytes, warp_total, finish)


def _count(sections: KernelSections, position: Position, state: str) -> _Field:
    """Ballots count live rows more cheaply than shuffles could."""
    writer, sections.counters[position] = sections.writer, state
    writer.before_loop(f"{state} = int64(0)")
    writer.line(f"{state} += {sections.call(_lookback.count_live, 'alive[j]')}")

    def finish() -> None:
        writer.define(position, result := writer.variable(INT64))
        writer.line(f"{result}, {state} = {sections.call(_lookback.place_live, 'alive[j]', state)}")

    return _Field(state, writer.imported(_operators.add), "int64(0)", 8, state, finish)


def _nested(items: Sequence[str], pair: Callable[[str, str], str]) -> str:
    """A balanced tree of pairs."""
    if len(items) == 1:
        return items[0]
    half = len(items) // 2
    return pair(_nested(items[:half], pair), _nested(items[half:], pair))
