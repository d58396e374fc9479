"""What a user can say about a CSV file. None means that the reader works it out."""

from __future__ import annotations

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias, get_args

from planner.bind.checks import non_negative, require_choice, require_flags
from planner.errors import InvalidOperationError
from planner.ir.types import DataType

DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]

SEPARATORS = "\t;|,"
"""In the order of preference: the later ones are likelier to occur within a value."""

SPELLED_NULLS = ("NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", r"\N")
"""Null among numbers, dates and Booleans, unless the user says what is."""


@dataclass(frozen=True)
class CsvOptions:
    operation: str
    separator: str | None = None
    quote_char: str | None = '"'
    encoding: str | None = None
    has_header: bool | None = None
    new_columns: Sequence[str] = ()
    skip_rows: int | None = None
    skip_rows_after_header: int = 0
    n_rows: int | None = None
    drop_empty_rows: bool | None = None
    null_values: str | Sequence[str] | None = None
    decimal_comma: bool | None = None
    date_order: DateOrder | None = None
    try_parse_dates: bool = True
    infer_schema: bool = True
    spreadsheet_safe: bool = True
    schema_overrides: Mapping[str, DataType] = field(default_factory=dict)
    schema_names: Sequence[str] | None = None
    """The columns that the file must have, in order."""

    def __post_init__(self) -> None:
        operation = self.operation
        if self.separator is not None:
            require_character(operation, "separator", self.separator, self.quote_char)
        if self.quote_char is not None:
            require_character(operation, "quote_char", self.quote_char, self.separator)
        for name in ("skip_rows", "skip_rows_after_header", "n_rows"):
            if (count := getattr(self, name)) is not None:
                non_negative(operation, name, count)
        flags = ("try_parse_dates", "infer_schema", "spreadsheet_safe")
        require_flags(operation, **{name: getattr(self, name) for name in flags})
        for name in ("has_header", "drop_empty_rows", "decimal_comma"):
            require_choice(operation, name, getattr(self, name), (True, False, None))
        require_choice(operation, "date_order", self.date_order, (*get_args(DateOrder), None))
        require_names(operation, "new_columns", self.new_columns)
        if not isinstance(self.null_values, str | None):
            require_names(operation, "null_values", self.null_values)
        try:
            codecs.lookup(self.encoding or "utf-8")
        except (LookupError, TypeError):
            raise InvalidOperationError(
                f"{operation}: encoding must be one that Python knows, such as 'cp1251', "
                f"not {self.encoding!r}."
            ) from None

    @property
    def expects_header(self) -> bool:
        return self.has_header is not False

    @property
    def nulls(self) -> list[str]:
        """The unquoted fields that are null in every column."""
        given = self.null_values or ()
        return ["", given] if isinstance(given, str) else ["", *given]


def require_character(
    operation: str, argument: str, value: object, taken: str | None = '"'
) -> None:
    is_byte = isinstance(value, str) and len(value) == 1 and value.isascii()
    if not is_byte or value in ("\r", "\n", "\0", taken):
        raise InvalidOperationError(
            f"{operation}: {argument} must be one ASCII character that has no other use, "
            f"not {value!r}."
        )


def require_names(operation: str, argument: str, value: object) -> None:
    if not (isinstance(value, list | tuple) and all(isinstance(each, str) for each in value)):
        raise InvalidOperationError(
            f"{operation}: {argument} must be a list of strings, not {value!r}."
        )
