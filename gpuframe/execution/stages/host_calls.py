"""Host calls. `explain` lists each one, and a call on many rows warns."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from gpuframe import settings
from gpuframe.columns import Column, movement
from gpuframe.columns.arrow.fixed_width import download_fixed, upload_fixed
from gpuframe.columns.arrow.text import download_text, upload_text
from gpuframe.columns.arrow.types import arrow_type_of
from gpuframe.columns.dictionary import TextDictionary
from gpuframe.columns.encoding import encoded
from gpuframe.execution.run import Run, WrongGuessError, data_of
from planner.errors import ComputeError, GpuFrameError, InvalidOperationError
from planner.ir.machine import HOST
from planner.ir.types import String
from planner.physical.program import Stage, Take
from planner.physical.steps import OnHost, UploadLists
from planner.physical.values import BufferRef

_FEW_ROWS = 10_000


def describe_host_work(stage: Stage) -> str | None:
    match stage:
        case Take(rows=BufferRef()) if stage.result.layout.storage == HOST:
            return f"host: pick the rows of a column of type {stage.result.layout.dtype}"
        case OnHost(values=BufferRef()):
            return f"host: {stage.label}, for each row, or each distinct text if those are few"
        case OnHost():
            return f"host: {stage.label}, for each entry of a dictionary"
        case UploadLists():
            return f"upload a column of type {stage.result.layout.dtype}"
    return None


def announce(run: Run, rows: int, message: str) -> None:
    if rows > _FEW_ROWS:
        if settings.is_strict():
            raise InvalidOperationError(f"strict: {message}")
        run.warnings.append(message)


def run_on_host(stage: OnHost, run: Run) -> None:
    if not isinstance(stage.values, BufferRef):
        assert isinstance(stage.values, TextDictionary)
        run.columns[stage.result] = _of_entries(stage, run, stage.values.texts)
        return
    column = run.columns[stage.values]
    if column.layout.dtype == String and column.length:
        column = encoded(column, _FEW_ROWS)
    if isinstance(dictionary := column.layout.dictionary, TextDictionary):
        run.columns[stage.result] = _results(stage, run, dictionary.texts, column)
        return
    message = f"{stage.label} runs on the host, row by row. Filter or aggregate first if you can."
    announce(run, column.length, message)
    if (dtype := column.layout.dtype) == String:
        values = download_text(column)
    else:
        values = download_fixed(column, arrow_type_of(dtype))
    run.columns[stage.result] = _results(stage, run, values, None)


def _of_entries(stage: OnHost, run: Run, entries: pa.Array) -> Column:
    if stage.used is None:
        try:
            return _results(stage, run, entries, None)
        except GpuFrameError:
            # The entry may be one that no row uses. The next lowering finds out which are used.
            raise WrongGuessError(stage.label) from None
    is_used = run.target.download(data_of(run.columns[stage.used]))[: len(entries)] != 0
    places = pa.chunked_array([pa.array(np.cumsum(is_used) - 1, mask=~is_used)])
    return _results(stage, run, entries.filter(is_used), upload_fixed(run.target, places))


def _results(stage: OnHost, run: Run, values: pa.Array, codes: Column | None) -> Column:
    """The function of each of `values`, or of the one that each code names."""
    try:
        layout, results = stage.result.layout, pa.chunked_array([stage.function(values)])
    except ComputeError as error:
        raise ComputeError(f"{stage.label}: {error}") from None
    upload = upload_text if layout.dtype == String else upload_fixed
    column = upload(run.target, results)
    run.heaps += column.heaps
    rows = codes.length if codes else column.length
    return movement.take(column, layout, codes, 0, rows)
