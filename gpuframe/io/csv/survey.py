"""One pass over CSV files too large to hold. It keeps their types and where their blocks are."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import pyarrow as pa

from gpuframe.columns.arrow.transfer import without_columns
from gpuframe.io.csv.blocks import Block, find_dialect, read_blocks
from gpuframe.io.csv.evidence import Verdict, Witnesses
from gpuframe.io.csv.fields import column_names, positions_like
from gpuframe.io.csv.inference import Reader, has_na, is_text, require_one_decimal_mark
from gpuframe.io.csv.layout import CsvLayout
from gpuframe.io.csv.options import CsvOptions
from gpuframe.io.csv.suspicions import column_suspicion, header_suspicion, row_suspicions
from gpuframe.io.files import Input
from gpuframe.io.splits import TEXT_ROW_BYTES, Split, fixed_bytes
from gpuframe.threads import in_parallel


@dataclass
class _Surveyed:
    file: Input
    block: Block
    positions: Sequence[int]
    """Where each of the source's columns is among this file's fields."""
    rows: int
    text_bytes: list[int]
    heard_with: dict[int, int] = field(default_factory=dict)
    """How many witnesses each column had when this block last agreed with them."""


class Survey:
    def __init__(self, files: Sequence[Input], options: CsvOptions) -> None:
        self._first_file, self._options = files[0], options
        self._columns: list[Witnesses] = []
        self._blocks: dict[Input, list[_Surveyed]] = {}
        self._verdicts: list[Verdict] = []
        self._layouts: list[CsvLayout] = []
        self._with_na: set[int] = set()
        self._rows = self._empty_rows = 0
        # As where files are read whole, the last one's separator hints at the decimal mark.
        with files[-1].reading("CSV"):
            self._last_dialect = find_dialect(files[-1].open(), options)
        for file in files:
            with file.reading("CSV"):
                self._blocks[file] = list(self._survey(file, is_last=file is files[-1]))
        blocks = [each for own in self._blocks.values() for each in own]
        while stale := [each for each in blocks if self._unheard(each)]:
            for each in stale:
                with each.file.reading("CSV"):
                    self._hear(each, each.block.fields(each.file.open(), each.positions, each.rows))

    @property
    def names(self) -> list[str]:
        return [each.reader.name for each in self._columns]

    def conclude(self) -> tuple[pa.Schema, list[str]]:
        """The columns, and what is suspicious about them."""
        options, samples = self._options, [each.sample() for each in self._columns]
        readings = [
            each.reader.readings(texts)
            for each, (_, texts) in zip(self._columns, samples, strict=True)
        ]
        require_one_decimal_mark(readings, options, [each.separator for each in self._layouts])
        suspicions = [
            *row_suspicions(self._empty_rows, self._layouts, options),
            header_suspicion(self.names, options),
        ]
        for evidence, (numbers, texts), own in zip(self._columns, samples, readings, strict=True):
            reader, witnesses = evidence.reader, list(evidence.witnesses.values())
            convention = reader.convention(texts, own, readings, numbers)
            values = reader.values(texts, own, convention)
            column = pa.field(reader.name, values.type)
            self._verdicts.append(Verdict(reader, witnesses, convention, column, is_text(values)))
            suspicions.append(column_suspicion(reader.name, values, options, numbers))
        types = [each.field.type for each in self._verdicts]
        if any(kind != pa.large_string() for at, kind in enumerate(types) if at in self._with_na):
            self._take_na_for_null()
        return pa.schema(each.field for each in self._verdicts), list(filter(None, suspicions))

    def splits(self, file: Input, columns: Sequence[int]) -> Iterator[Split]:
        widths = {at: fixed_bytes(self._verdicts[at].field.type) for at in columns}
        for each in self._blocks[file]:
            nbytes = sum(
                each.rows * width if width else each.rows * TEXT_ROW_BYTES + each.text_bytes[at]
                for at, width in widths.items()
            )
            wanted = [(each.positions[at], self._verdicts[at]) for at in columns]
            yield Split(partial(_read, each.block, each.rows, wanted), each.rows, nbytes)

    def _take_na_for_null(self) -> None:
        for each in (each for own in self._blocks.values() for each in own):
            dialect = each.block.dialect
            layout = dialect.layout._replace(is_na_null=True)
            each.block = each.block._replace(dialect=dialect._replace(layout=layout))

    def _survey(self, file: Input, is_last: bool) -> Iterator[_Surveyed]:
        options, handle, is_first = self._options, file.open(), file is self._first_file
        if options.n_rows is not None:
            options = replace(options, n_rows=options.n_rows - self._rows)
        dialect = self._last_dialect if is_last else find_dialect(handle, options)
        # Whether unnamed fields at the right are columns shows only at the file's end.
        names = column_names(dialect.layout, options, lambda at: is_first or at < len(self.names))
        if is_first:
            separator = self._last_dialect.layout.separator
            self._columns = [Witnesses(Reader(name, self._options, separator)) for name in names]
        positions = positions_like(self.names, names, self._first_file)
        filled: set[int] = set()
        self._layouts.append(dialect.layout)
        for block, (fields, _, empty_rows) in read_blocks(handle, dialect, options, self._rows):
            self._empty_rows += empty_rows
            if rows := fields.num_rows:
                filled |= {at for at, own in enumerate(fields.columns) if own.null_count < rows}
                text_bytes = [max(0, fields.column(at).nbytes - 8 * rows) for at in positions]
                yield (surveyed := _Surveyed(file, block, positions, rows, text_bytes))
                self._hear(surveyed, fields.select(positions))
                for evidence, at in zip(self._columns, positions, strict=True):
                    evidence.note_ends(fields.column(at), self._rows)
                self._with_na |= {
                    column
                    for column, at in enumerate(positions)
                    if column not in self._with_na and has_na(fields.column(at))
                }
                self._rows += rows
        names = column_names(dialect.layout, options, filled.__contains__)
        if is_first:
            del self._columns[len(names) :]
        positions_like(self.names, names, self._first_file)

    def _unheard(self, surveyed: _Surveyed) -> list[int]:
        counts = enumerate(len(each.witnesses) for each in self._columns)
        return [at for at, count in counts if surveyed.heard_with.get(at) != count]

    def _hear(self, surveyed: _Surveyed, fields: pa.Table) -> None:
        def hear(at: int) -> None:
            evidence = self._columns[at]
            evidence.hear(fields.column(at), surveyed.block.rows_above)
            surveyed.heard_with[at] = len(evidence.witnesses)

        list(in_parallel(hear, self._unheard(surveyed)))


def _read(
    block: Block, rows: int, columns: Sequence[tuple[int, Verdict]], handle: pa.OSFile
) -> pa.Table:
    if not columns:
        return without_columns(rows)
    positions, verdicts = zip(*columns, strict=True)
    fields = block.fields(handle, positions, rows)
    values = list(map(Verdict.values, verdicts, fields.columns))
    return pa.table(values, names=[each.field.name for each in verdicts])
