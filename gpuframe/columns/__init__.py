"""Columns and tables on a target, and their way in from Arrow and back out."""

from gpuframe.columns.arrow.transfer import move_table, table_from_arrow, table_to_arrow
from gpuframe.columns.arrow.types import arrow_type_of, dtype_of
from gpuframe.columns.column import Column
from gpuframe.columns.table import Table

__all__ = [
    "Column",
    "Table",
    "arrow_type_of",
    "dtype_of",
    "move_table",
    "table_from_arrow",
    "table_to_arrow",
]
