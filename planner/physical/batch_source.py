"""The sources of a plan that runs many times, each time on other rows."""

from __future__ import annotations

import secrets
from abc import ABC
from enum import Enum
from typing import Any

from planner.ir.plan import Scan, scan
from planner.ir.source import Source, StoredSource
from planner.ir.types import Schema
from planner.physical.values import RuntimeSize


class Role(Enum):
    BATCH = "other rows in each run"
    ONE_ROW = "one other row in each run"
    BROADCAST = "the same rows in each run"


class Placeholder(Source):
    """Rows that are given when the plan runs. It equals its copies in other processes."""

    def __init__(
        self, schema: Schema, label: str, role: Role = Role.BATCH, declared: Any = None
    ) -> None:
        """`declared` is the Arrow schema to export with, if the rows may come in other types."""
        super().__init__(dict(schema), label)
        self.role, self.declared = role, declared
        self._token = secrets.token_hex(16)

    @property
    def scan(self) -> Scan:
        return scan(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Placeholder) and self._token == other._token

    def __hash__(self) -> int:
        return hash(self._token)

    def __repr__(self) -> str:
        return f"<Placeholder {self._token}>"


class BatchSource(StoredSource, ABC):
    """Stands for every batch that its layouts describe, so that one program serves them all.

    `rows` is a typical batch's, and only guides estimates.
    """

    count: int | RuntimeSize
    max_rows: int
