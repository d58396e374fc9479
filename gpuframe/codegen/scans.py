"""The text of a scan: each warp scans its rows, the block fetches its carry, and rows add it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from gpuframe.codegen.parts import KernelParts
from planner.lowering.steps import Prefix, Tally
from planner.source import STORAGE_BYTES


def write_scan(parts: KernelParts, step: Prefix) -> None:
    writer, name = parts.writer, f"scan{parts.scratch_words}"
    writer.ready(*(value for total in step.totals for value in (total.value, total.identity)))
    states = [f"{name}_{number}" for number in range(len(step.totals))]
    operators = [writer.imported(f"operators.{total.operator}") for total in step.totals]
    identities = [f"{total.machine}({writer.use(total.identity)})" for total in step.totals]
    within_warp = [writer.variable(total.machine) for total in step.totals]
    for total, state, operator, identity, own in zip(
        step.totals, states, operators, identities, within_warp, strict=True
    ):
        parts.definitions.append(f"{state}_warp = {parts.call('scan.warp_scan', operator)}")
        writer.before_loop(f"{state} = {identity}")
        term = f"select(alive[j], {writer.use(total.value)}, {identity})"
        writer.line(f"{own}, {state} = {state}_warp({state}, {term})")

    state_bytes = sum(STORAGE_BYTES[total.machine] for total in step.totals)
    if step.position:
        counter = parts.counters[step.position] = f"{name}_count"
        states, identities = [*states, counter], [*identities, "int64(0)"]
        operators = [*operators, writer.imported("operators.add")]
        state_bytes += 8
        writer.before_loop(f"{counter} = int64(0)")
        writer.line(f"{counter} += {parts.call('scan.count_live', 'alive[j]')}")

    combine = _nested(operators, lambda a, b: parts.call("operators.side_by_side", a, b))
    parts.definitions.append(f"{name}_carry = {parts.call('scan.tile_carry', combine)}")
    published = f"advance(status, STATUS_WORDS + tiles * {parts.state_words})"
    scratch = f"advance(scratch, {parts.scratch_words})"
    state, nothing = (_nested(items, "({}, {})".format) for items in (states, identities))
    writer.between_loops(
        f"{state} = {name}_carry(status, {published}, {scratch}, tile, {nothing}, {state})"
    )
    parts.state_words += state_bytes // 4
    parts.scratch_words += (parts.shape.block // parts.shape.warp + 1) * -(-state_bytes // 8)

    for total, state, operator, own in zip(
        step.totals, states, operators, within_warp, strict=False
    ):
        writer.define(total, result := writer.variable(total.machine))
        writer.line(f"{result} = {operator}({state}, {writer.mention(own)})")
    if step.position:
        writer.define(step.position, position := writer.variable("int64"))
        writer.line(f"{position}, {counter} = {parts.call('scan.place_live', 'alive[j]', counter)}")


def write_tally(parts: KernelParts, step: Tally) -> None:
    report = parts.call(
        "tiles.report_produced", "status", "tile == tiles - 1", parts.counters[step.position]
    )
    parts.tile_ending.append(report)


def _nested(items: Sequence[str], pair: Callable[[str, str], str]) -> str:
    """A balanced tree of pairs."""
    if len(items) == 1:
        return items[0]
    half = len(items) // 2
    return pair(_nested(items[:half], pair), _nested(items[half:], pair))
