"""A table of groups: the pipeline that fills it, and the row code that reads its aggregates."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from planner.functions.aggregates.registry import AggregateContext, AggregateFunction
from planner.ir.expr import Aggregate
from planner.ir.machine import FLOAT64, INT64, INT128
from planner.ir.types import Int64
from planner.lowering import sorting
from planner.lowering.aggregate.key_index import KeyIndex
from planner.lowering.builder import ProgramBuilder, working_buffer
from planner.lowering.expressions import evaluate
from planner.lowering.pipeline import MAX_ROWS, Materialized, PipelineBuilder, PipelineCallContext
from planner.lowering.strategies import forced
from planner.physical import values
from planner.physical.abi import FLOAT_ONE
from planner.physical.device import kernels
from planner.physical.operand import Operand, read
from planner.physical.program import Allocation
from planner.physical.steps import (
    Accumulate,
    Accumulator,
    Check,
    MergeOp,
    TableFull,
    Tier,
    WrongGuess,
)
from planner.physical.values import (
    NO,
    ONE,
    ROW,
    YES,
    Constant,
    RuntimeSize,
    Value,
    all_of,
    apply,
    binary,
    compare,
    convert,
    integer,
    load,
)

# Clearing and scanning a direct slot costs about an eighth of what hashing a group does.
_DENSE_SLOTS_PER_GROUP = 8
_MAX_REGISTER_WORDS = 64
_CACHE_WORDS = 2048


class GroupTable:
    """Use in this order: say where groups are read, take the results, and `close`."""

    def __init__(
        self,
        builder: ProgramBuilder,
        rows: PipelineBuilder,
        keys: Sequence[Operand],
        expected_groups: float,
    ) -> None:
        self.builder, self.rows, self.keys = builder, rows.fork(), keys
        self._expected = round(expected_groups)
        dense_limit = max(
            builder.profile.cheap_dense_slots, _DENSE_SLOTS_PER_GROUP * self._expected
        )
        self.index = KeyIndex(keys, dense_limit)
        # Results may add stages that need the finished table, and it comes before them all.
        self._stage_number = len(builder.program.stages)
        self._slot, self._is_full = self.index.insert(keys)
        self._table, self._width = working_buffer(INT64), RuntimeSize()
        self._stride = integer(self._width)
        self._accumulators: dict[Accumulator, int] = {}
        self._pivots: dict[tuple[Value, Value], Value] = {}
        self._sorted: dict[tuple[Operand, Value], Callable[[Value], Operand]] = {}
        self._allocations: list[Allocation] = []
        self._earlier: GroupTable | None = None
        self.guesses: list[Check] = []
        self.reader, self.read_slot, self.readable = rows, ROW, YES

    @property
    def likely_slots(self) -> int:
        """A hash table starts with two slots for each expected group, and a few to spare."""
        slots = self.index.slots
        return slots if isinstance(slots, int) else 2 * self._expected + 64

    def read_slots(self) -> PipelineBuilder:
        """A pipeline over the slots, even those that have no group, with no columns yet."""
        most = min(self.index.max_slots(self.rows.max_rows), MAX_ROWS)
        self.reader = PipelineBuilder(self.index.slots, most, {}, ["groups"])
        return self.reader

    def read_all(self) -> PipelineBuilder:
        """A pipeline over the groups, with no columns yet."""
        self.read_slots()
        if self.keys:
            self.reader.keep(self.occupied() if self.index.is_dense else self.index.is_claimed())
        return self.reader

    def read_back(self, reader: PipelineBuilder) -> None:
        """Give each row of `reader`, which has the same rows as the input, its own group."""
        self.reader = reader
        self.read_slot, self.readable = self.index.find(self.keys)

    def read_keys(self) -> list[Operand]:
        """The keys, for the pipeline of `read_all`."""
        return self.index.keys()

    def group_number(self) -> Value:
        """For each row, a number below `index.slots` that orders groups as `read_all` does."""
        return self.index.find(self.keys)[0]

    def result(self, node: Aggregate) -> Operand:
        where = evaluate(self.rows, node.where).is_true
        operands = [evaluate(self.rows, expr, where) for expr in node.inputs]
        lower = AggregateFunction.of(node).lower
        checks = PipelineBuilder(0, 0, {}, [])
        result = lower(self._ctx(checks, node, where), *operands)
        if deferred_checks := [step for step in checks.steps if isinstance(step, Check)]:
            self.reader.deferred_checks[result.value] = deferred_checks
        return result

    def word(self, operation: MergeOp, value: Value, when: Value) -> Value:
        return load(*self._cell(operation, value, when, self.read_slot), self.readable)

    def pivot(self, value: Value, when: Value) -> Value:
        if (value, when) not in self._pivots:
            pivots = working_buffer(INT64)
            args = values.address(pivots), self._slot, value
            self._pivots[value, when] = apply(
                kernels.aggregate.accumulate.pivot, FLOAT64, *args, when=when
            )
            self._allocations.append(Allocation(pivots, self.index.slots, zeroed=True))
        return self._pivots[value, when]

    def earlier(self) -> GroupTable:
        """A table of the same groups that is filled first, and read back by this one's rows."""
        if self._earlier is None:
            self._earlier = GroupTable(self.builder, self.rows, self.keys, self._expected)
            self._earlier.read_back(self.rows)
        return self._earlier

    def in_order(self, value: Operand, when: Value) -> Callable[[Value], Operand]:
        """A group's values by rank, of the rows where `when` holds. Callers share one sort."""
        if (value, when) not in self._sorted:
            self._sorted[value, when] = self._sort(value, when)
        return self._sorted[value, when]

    def partitioned(
        self, value: Operand, when: Value, then_by: Sequence[str]
    ) -> tuple[Materialized, sorting.GroupedRows, Value]:
        """The rows where `when` holds, grouped by slot, and whether the group has any."""
        rows = self.rows.fork()
        rows.keep(when)
        rows.columns = {"slot": self.index.slot_key(self.keys, rows.max_rows), "value": value}
        materialized = self.builder.materialize(rows)
        grouped = sorting.partition(self.builder, materialized, "slot", self.index.slots, then_by)
        exists = values.load_bit(grouped.occupied, self.read_slot, self.readable)
        return materialized, grouped, exists

    def occupied(self) -> Value:
        return compare("!=", self.word("COUNT", ONE, YES), values.zero(INT64))

    def close(self) -> None:
        slots, width = self.index.slots, len(self._accumulators)
        self.builder.program.constants[self._width] = width
        allocations = self.index.allocations() + self._allocations
        if self._earlier:
            self._earlier.rows, self._earlier._stage_number = self.rows.fork(), self._stage_number
        self.rows.check(self._is_full, TableFull())
        sink = f"group in {self.index.strategy}" if self.keys else "aggregate"
        steps = []
        if width:
            tier, block_groups = self.choose_tier(width)
            table, accumulators = values.address(self._table), tuple(self._accumulators)
            steps.append(Accumulate(table, self._slot, accumulators, tier, block_groups))
            allocations.append(Allocation(self._table, slots, 64 * width, zeroed=True))
            sink += f", through {tier.value}"
        for number, rows in enumerate(self._passes(width), self._stage_number):
            # Checks come last, where they cannot hold up the loads of a tile.
            rows.steps += [*steps, *dict.fromkeys(self.guesses)]
            pipeline = rows.build(sink, allocations, self.index.sizing(self._expected))
            self.builder.program.stages.insert(number, pipeline)
            allocations = []
        if self._earlier:
            self._earlier.close()

    def choose_tier(self, width: int) -> tuple[Tier, int]:
        """The fastest tier that fits `width` words a group, and how many groups a block holds."""
        profile, slots = self.builder.profile, self.index.slots
        if isinstance(slots, int):
            fits = {
                Tier.REGISTERS: slots == 1 and width <= _MAX_REGISTER_WORDS,
                Tier.THREAD: slots * width * profile.block <= profile.block_words,
                Tier.BLOCK: slots * width <= profile.block_words,
            }
            for tier in list(fits)[list(Tier).index(forced().fastest_tier or Tier.REGISTERS) :]:
                if fits[tier]:
                    return tier, slots
        return Tier.GLOBAL, 1 << max(_CACHE_WORDS // (width + 1), 1).bit_length() - 1

    def _sort(self, value: Operand, when: Value) -> Callable[[Value], Operand]:
        if self.keys:
            copy = replace(value, origin=None)
            materialized, grouped, exists = self.partitioned(copy, when, ["value"])
            column, order = materialized.buffers["value"], grouped.order
            start = load(grouped.starts, self.read_slot, exists)
        else:
            rows = self.rows.fork()
            rows.keep(when)
            column, order, count = sorting.sorted_column(self.builder, rows, value)
            start = values.zero(INT64)
            exists = all_of(self.readable, compare(">", integer(count), start))

        def of_rank(rank: Value) -> Operand:
            row = load(order, binary("+", start, convert(rank, INT64)), exists)
            return read(column, row, exists)

        return of_rank

    def _passes(self, width: int) -> Iterable[PipelineBuilder]:
        """Pipelines that fill the table between them, where a group has `width` words."""
        return [self.rows]

    def _ctx(self, checks: PipelineBuilder, node: Aggregate, where: Value) -> AggregateContext:
        return GroupContext(checks, node, YES, self, where)

    def _cell(
        self, operation: MergeOp, value: Value, when: Value, slot: Value
    ) -> tuple[Value, Value]:
        """The table, and the index of an accumulator of the group at `slot`."""
        accumulator = Accumulator(operation, value, when)
        column = self._accumulators.setdefault(accumulator, len(self._accumulators))
        index = binary("+", binary("*", slot, self._stride), Constant(INT64, column))
        return values.address(self._table), index


@dataclass(frozen=True)
class GroupContext(PipelineCallContext):
    """The `AggregateContext` of `planner.functions.aggregates.registry`."""

    table: GroupTable
    where: Value

    @property
    def row_limit(self) -> int:
        return self.table.rows.row_limit

    def count(self, when: Value) -> Value:
        return self.table.word("COUNT", ONE, all_of(self.where, when))

    def has_rows(self, when: Value) -> Value:
        if self.table.keys and all_of(self.where, when) == YES:
            return YES
        return compare("!=", self.count(when), values.zero(INT64))

    def accumulate(self, operation: str, value: Value, when: Value) -> Value:
        when, is_float = all_of(self.where, when), value.machine == FLOAT64
        if operation == "largest":
            return self.table.word("LARGEST", value, when)
        word = values.bits_of(value) if is_float else value
        if operation == "multiply":
            name: MergeOp = "MULTIPLY_FLOAT" if is_float else "MULTIPLY_INT"
            # Flipping the bits of one makes a zero word the empty product.
            one = Constant(INT64, FLOAT_ONE if is_float else 1)
            word = binary("^", self.table.word(name, binary("^", word, one), when), one)
        else:
            word = self.table.word("ADD_FLOAT" if is_float else "ADD_INT", word, when)
        return values.float_from(word) if is_float else word

    def pivot(self, value: Value, when: Value) -> Value:
        return self.table.pivot(value, all_of(self.where, when))

    def was_wrong(self, guess: str) -> bool:
        return guess in self.table.builder.program.wrong_guesses

    def guess(self, guess: str, *, wrong_at_row: Value) -> None:
        if (condition := all_of(self.where, wrong_at_row)) != NO:
            self.table.guesses.append(Check(condition, WrongGuess(guess), drops_row=False))

    def guess_of_result(self, guess: str, *, wrong_if: Value) -> None:
        self.pipeline.check(wrong_if, WrongGuess(guess))

    def earlier_pass(self) -> AggregateContext:
        return GroupContext(self.pipeline, self.expr, self.guard, self.table.earlier(), self.where)

    def at_end(self, operand: Operand, *, last: bool) -> Operand:
        table = self.table
        assert not table.rows.is_filtered, "rows are fetched by their number"
        key = binary("+", ROW, ONE) if last else apply("invert", INT64, ROW)
        winner = self.accumulate("largest", key, YES)
        row = binary("-", winner, ONE) if last else apply("invert", INT64, winner)
        exists = YES if self.has_rows(YES) == YES else compare("!=", winner, values.zero(INT64))
        return read(table.builder.columns_of(table.rows, operand)[0], row, exists)

    def in_order(self, operand: Operand) -> Callable[[Value], Operand]:
        known = operand if operand.valid == YES else replace(operand, valid=YES, origin=None)
        return self.table.in_order(known, all_of(self.where, operand.valid))

    def in_row_order(self, value: Value) -> tuple[Value, Value, Value]:
        table, item = self.table, Operand(Int64, value, YES, INT128.limits)
        materialized, grouped, exists = table.partitioned(item, self.where, [])
        items = table.builder.materialize(
            sorting.in_order(table.builder, materialized.only("value"), grouped.order)
        )
        table.builder.program.heaps.append(buffer := items.buffers["value"])
        start = load(grouped.starts, table.read_slot, exists)
        return values.address(buffer), start, load(grouped.ends, table.read_slot, exists)
