"""Wrappers through which kernels call UDFs. They return a fault code where Python would raise."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from planner.physical.abi import EMPTY_STATE

from ..primitives import (
    Pointer,
    address_of,
    atomic_max,
    attempt,
    device,
    int8,
    int32,
    int128,
    load_if,
    pointer_to,
    select,
    uint64,
    user_function,
)
from ..scan.operators import Operator
from .checks import CHECKS
from .library import REPLACEMENTS


@cache
def _entry(digest: str) -> Callable[[tuple[Any, ...]], Any]:
    """Numba fills in default arguments only at a direct call, which `attempt` does not make."""
    function = user_function(digest, CHECKS, REPLACEMENTS)

    @device
    def entry(args: tuple[Any, ...]) -> Any:
        return function(*args)

    return entry


def row_function(digest: str, to_word: Callable[[Any], int]) -> Callable[..., int]:
    entry = _entry(digest)

    @device
    def call(args: tuple[Any, ...]) -> int:
        """Returns an int128: the result's bits in the low word, and the fault code in the high."""
        fault, result = attempt(entry, (args,))
        return int128(fault) << 64 | int128(uint64(to_word(result)))

    return call


@cache
def scan_operator(digest: str, seen_as: type, held_as: type) -> Operator:
    """A scan operator on (value, flag) states. A fault taints every state that includes it."""
    entry = _entry(digest)

    @device
    def combine(earlier: Any, later: Any) -> Any:
        if (earlier[1] | later[1]) != 0:
            return select((later[1] == EMPTY_STATE) | (earlier[1] > 0), earlier, later)
        fault, result = attempt(entry, ((seen_as(earlier[0]), seen_as(later[0])),))
        return held_as(result), fault

    return combine


def _row_reader(kinds: tuple[type, ...]) -> Callable[..., Any]:
    """Unrolled by recursion, since Numba indexes a heterogeneous tuple only by a constant."""
    last, kind = len(kinds) - 1, kinds[-1]
    earlier: Any = _row_reader(kinds[:-1]) if last else device(lambda _wanted, _columns, _row: ())

    @device
    def read(wanted: bool, columns: Any, row: int) -> Any:
        return earlier(wanted, columns, row) + (kind(load_if(wanted, columns[last], row)),)  # noqa: RUF005

    return read


def _row_writer(count: int) -> Callable[..., None]:
    last = count - 1
    earlier: Any = _row_writer(last) if last else device(lambda _columns, _row, _fields: None)

    @device
    def write(columns: Any, row: int, fields: Any) -> None:
        earlier(columns, row, fields)
        columns[last][row] = fields[last]

    return write


def recurrence(digest: str, fields: int, *kinds: type) -> Callable[..., None]:
    """`fields` is the length of a tuple state, or zero for a number. `kinds` are the inputs'."""
    entry, read, write = _entry(digest), _row_reader(kinds), _row_writer(max(fields, 1))
    as_state: Any = device((lambda each: each) if fields else (lambda each: each[0]))
    as_fields: Any = device((lambda state: state) if fields else (lambda state: (state,)))

    @device
    def walk(
        first: int,
        end: int,
        initial: Any,
        inputs: Any,
        presence: Any,
        outputs: Any,
        faults: Pointer[int32],
    ) -> None:
        """One thread runs a group serially. `presence` is a byte per row, or zero if no nulls."""
        state, flags = as_state(initial), pointer_to(presence, int8)
        has_flags = address_of(flags) != 0
        ahead = read(True, inputs, first), load_if(has_flags, flags, first)
        for row in range(first, end):
            # Prefetch the next row while this one is computed.
            (args, flag), more = ahead, row + 1 < end
            ahead = read(more, inputs, row + 1), load_if(more & has_flags, flags, row + 1)
            if flag != 0 or not has_flags:
                fault, state = attempt(entry, ((state,) + args,))  # noqa: RUF005
                if fault != 0:
                    atomic_max(faults, 0, fault)
                    return
            write(outputs, row, as_fields(state))

    return walk
