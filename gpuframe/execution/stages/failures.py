"""The message of a failed check, with the values of the first row that failed it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from gpuframe.columns import Column
from gpuframe.columns.arrow.lists import download_lists
from gpuframe.columns.arrow.text import download_text
from gpuframe.execution.run import Run, data_of
from planner.errors import OutOfMemoryError
from planner.ir.expr import Literal, Scalar
from planner.ir.machine import TEXT
from planner.ir.messages import listed, show_value
from planner.ir.types import Boolean, List
from planner.lowering.diagnosis import Record, diagnosis_of
from planner.physical.program import Pipeline
from planner.physical.steps import Failure

_MAX_ITEMS = 5
_MAX_ITEM_CHARACTERS = 40

Prepare = Callable[[Pipeline], Callable[[Run], None]]


def explain_failure(failure: Failure, pipeline: Pipeline, run: Run, prepare: Prepare) -> str:
    message = failure.message
    try:
        found = _offending_values(failure, pipeline, run, prepare) if failure.evidence else []
    except OutOfMemoryError:
        found = []
    if not found:
        sources = list(dict.fromkeys(each.source for each in failure.evidence if each.source))
        return f"{message} ({listed(sources)})" if sources else message
    sentence = f"The {failure.noun}{'s are' if len(found) > 1 else ' is'} {listed(found)}."
    # A message about a user's function ends with lines of its source.
    return f"{message}\n{sentence}" if "\n" in message else f"{message.rstrip('.')}. {sentence}"


def _offending_values(
    failure: Failure, pipeline: Pipeline, run: Run, prepare: Prepare
) -> list[str]:
    diagnosis = diagnosis_of(pipeline, failure, run.columns)
    for allocation in pipeline.allocations:
        del run.columns[allocation.buffer]
    launch = prepare(diagnosis.pipeline)
    run.counts[diagnosis.chosen_row] = -1
    launch(run)
    (complement,) = run.target.read_words(data_of(run.columns[diagnosis.first_row]).part(0, 8))
    if not complement:
        return []  # A scan of floats may round differently from one launch to the next.
    run.counts[diagnosis.chosen_row] = ~complement
    launch(run)
    sources = [record.source for record in diagnosis.records]
    if len(set(sources)) == 1:
        sources[:-1] = [""] * (len(sources) - 1)
    return [
        _show(record, run) + (source and f" ({source})")
        for record, source in zip(diagnosis.records, sources, strict=True)
    ]


def _show(record: Record, run: Run) -> str:
    column = run.columns[record.value]
    if not _value(run.columns[record.is_valid]):
        return "null"
    if not isinstance(column.layout.dtype, List):
        return show_value(Literal(column.layout.dtype, _value(column)))
    items = download_lists(column).values
    shown = [repr(item.as_py())[:_MAX_ITEM_CHARACTERS] for item in items[:_MAX_ITEMS]]
    return f"[{', '.join(shown)}{', ...' * (len(items) > _MAX_ITEMS)}]"


def _value(column: Column) -> Scalar:
    """The first row's, as kernels hold it."""
    storage = column.layout.storage
    if storage == TEXT:
        text: str = download_text(column)[0].as_py()
        return text
    content = column.target.download(data_of(column)).tobytes()
    if storage.is_float:
        # By way of its shortest spelling, a Float32 gains no digits.
        return float(str(np.frombuffer(content, storage)[0]))
    number = int.from_bytes(content[: storage.nbytes], "little", signed=storage[0] == "i")
    return bool(number) if column.layout.dtype == Boolean else number
