"""Loading row groups: each column by kernels if they can decode it, and otherwise by pyarrow."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from itertools import groupby

import pyarrow as pa

from gpuframe.columns import Column, Table
from gpuframe.columns.arrow.types import schema_of
from gpuframe.columns.movement import take
from gpuframe.io.parquet.chunks import FileGroups, NotForKernelsError, leaf_of
from gpuframe.io.parquet.decoding import decode_columns
from gpuframe.io.parquet.footer import Footer, footer_of
from gpuframe.io.parquet.row_groups import RowGroups
from gpuframe.io.source import positions_of
from gpuframe.io.splits import BoundSplit, Decoder, Wanted, upload_splits
from gpuframe.targets.base import Target
from planner.ir.types import DataType

_File = tuple[Decoder, Footer, list[RowGroups]]


def load_row_groups(splits: Iterable[BoundSplit], wanted: Wanted, target: Target) -> Table:
    # Many files may be read, so none stays open.
    listed = [BoundSplit(decoder, split) for decoder, split, _ in splits]
    rows = sum(each.split.rows or 0 for each in listed)
    if not (rows and wanted.schema.names):
        return upload_splits(listed, wanted, target)
    files = _files(listed)
    fields = dict(zip(listed[0].decoder.names, wanted.schema, strict=True))
    dtypes = dict(zip(fields, schema_of(wanted.schema).values(), strict=True))
    reasons = _evident_reasons(files, fields, dtypes)
    decoded = _by_kernels(files, dtypes, reasons, rows, wanted.plain_texts, target)
    kept = rows if wanted.limit is None else min(rows, wanted.limit)
    columns = {
        name: replace(
            each if kept == rows else take(each, each.layout, None, 0, kept), field=fields[name]
        )
        for name, each in decoded.items()
    }
    if others := [name for name in fields if name not in columns]:
        narrow = wanted._replace(schema=pa.schema([fields[name] for name in others]))
        uploaded = upload_splits(_only(files, listed, others), narrow, target)
        columns |= dict(zip(others, uploaded.columns.values(), strict=True))
    ordered = {name: columns[name] for name in fields}
    table = Table(target, ordered, kept, wanted.schema.metadata, wanted.label)
    table.decoded_on_host = {name: reasons[name] for name in others}
    return table


def host_reasons(splits: Iterable[BoundSplit], schema: pa.Schema) -> dict[str, str]:
    """Why pyarrow would decode a column, for each that the footers show it of."""
    fields = dict(zip(schema.names, schema, strict=True))
    dtypes = dict(zip(fields, schema_of(schema).values(), strict=True))
    reasons = _evident_reasons(_files(splits), fields, dtypes)
    return {name: reasons[name] for name in fields if name in reasons}


def _evident_reasons(
    files: Sequence[_File], fields: dict[str, pa.Field], dtypes: dict[str, DataType]
) -> dict[str, str]:
    reasons = {
        name: "categorical" for name, field in fields.items() if pa.types.is_dictionary(field.type)
    }
    for decoder, _, _ in files:
        reasons |= dict.fromkeys([*decoder.constants, *decoder.stored_keys], "a partition key")
    for leaves, writer in {(footer.leaves, footer.writer) for _, footer, _ in files}:
        for name in dtypes.keys() - reasons.keys():
            try:
                leaf_of(leaves, writer, name, dtypes[name])
            except NotForKernelsError as error:
                reasons[name] = error.reason
    return reasons


def _files(splits: Iterable[BoundSplit]) -> list[_File]:
    return [_file(list(own)) for _, own in groupby(splits, lambda each: id(each.decoder))]


def _file(splits: Sequence[BoundSplit]) -> _File:
    decoder = splits[0].decoder
    groups = [each.split.read for each in splits if isinstance(each.split.read, RowGroups)]
    with decoder.file.reading(decoder.format):
        if (footer := groups[0].footer) is None:
            decoder.require_unchanged(handle := decoder.file.open())
            footer = footer_of(handle)
        _ = footer.groups  # If they are damaged, this is where the file can be named.
    return decoder, footer, groups


def _by_kernels(
    files: Sequence[_File],
    dtypes: dict[str, DataType],
    reasons: dict[str, str],
    rows: int,
    plain_texts: Container[str],
    target: Target,
) -> dict[str, Column]:
    """Adds to `reasons` each column that kernels do not decode. Some show that only in a page."""
    while own := {name: dtype for name, dtype in dtypes.items() if name not in reasons}:
        leaves = {
            kind: {name: leaf_of(*kind, name, own[name]) for name in own}
            for kind in {(footer.leaves, footer.writer) for _, footer, _ in files}
        }
        described = [
            FileGroups(
                decoder,
                footer,
                [number for each in groups for number in each.numbers],
                [each.window for each in groups for _ in each.numbers],
                leaves[footer.leaves, footer.writer],
            )
            for decoder, footer, groups in files
        ]
        try:
            return decode_columns(described, own, rows, plain_texts, target)
        except NotForKernelsError as error:
            reasons[error.name] = error.reason
    return {}


def _only(
    files: Sequence[_File], splits: Sequence[BoundSplit], names: Sequence[str]
) -> Iterable[BoundSplit]:
    """The same splits, reading only these columns."""
    remaining = iter(splits)
    for decoder, footer, groups in files:
        narrow, leaves = decoder.only(names), positions_of(names, footer.leaves.roots)
        for read, each in zip(groups, remaining, strict=False):
            yield BoundSplit(narrow, each.split._replace(read=replace(read, leaves=leaves)))
