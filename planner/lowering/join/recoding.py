"""Making the keys of two frames comparable when their dictionaries differ."""

from __future__ import annotations

from dataclasses import replace

from planner.ir.machine import INT64, TEXT
from planner.ir.types import Bounds, Int64
from planner.lowering.builder import ProgramBuilder
from planner.lowering.pipeline import PipelineBuilder
from planner.physical.device import kernels
from planner.physical.operand import Operand, exact, read
from planner.physical.values import ROW, YES, Address, apply, integer


def comparable(builder: ProgramBuilder, built: Operand, probe: Operand) -> tuple[Operand, Operand]:
    """Both keys as codes of `built`'s dictionary if both have one, and otherwise as text.

    A text that the dictionary lacks gets the code -1, which lies outside any key's bounds.
    """
    if built.codes is None or probe.codes is None:
        return built.decoded(), probe.decoded()
    if built.codes.dictionary is probe.codes.dictionary:
        return built, probe
    size, count = len(built.codes.dictionary), len(probe.codes.dictionary)
    entry = replace(probe, value=ROW, valid=YES).decoded()
    entries = Address(TEXT.pointer, built.codes.buffer, "dictionary")
    code = apply(
        kernels.core.search.find_code, INT64, entry.value, entries, integer(size), when=YES
    )
    rows = PipelineBuilder(count, count, {}, ["a dictionary", "find each text in the other side's"])
    (codes,) = builder.columns_of(rows, exact(Int64, code, Bounds(-1, size)))
    recoded = read(codes, probe.value, probe.valid)
    return built, Operand(probe.dtype, recoded.value, probe.valid, recoded.bounds, built.codes)
