"""Declaring parts of parquet.thrift for the Thrift library, which skips the other fields."""

from __future__ import annotations

from typing import Any

from thrift.protocol.TBase import TBase
from thrift.protocol.TCompactProtocol import TCompactProtocolAccelerated
from thrift.Thrift import TException, TType
from thrift.transport.TTransport import TMemoryBuffer

Type = tuple[int, Any]
BOOL, I32, I64 = (TType.BOOL, None), (TType.I32, None), (TType.I64, None)
DOUBLE, BINARY = (TType.DOUBLE, None), (TType.STRING, "BINARY")
DAMAGE = TException, EOFError, OverflowError, TypeError, ValueError
"""What `parse` raises for bytes that are not such a struct."""


def struct(*unnamed: Type | None, **named: tuple[int, Type]) -> Type:
    """A Thrift struct. `unnamed` has the types of ids 1, 2 and so on, which are only copied."""
    fields = {f"field_{at}": (at, kind) for at, kind in enumerate(unnamed, 1) if kind} | named
    by_id = {at: (at, kind[0], name, kind[1], None) for name, (at, kind) in fields.items()}
    spec = tuple(by_id.get(at) for at in range(max(by_id) + 1))
    return TType.STRUCT, [
        type("Struct", (TBase,), {"thrift_spec": spec, **dict.fromkeys(fields)}),
        spec,
    ]


def list_of(items: Type) -> Type:
    return TType.LIST, (*items, False)


def parse(kind: Type, content: bytes) -> Any:
    # A list is allocated before its items are read, and each of them takes at least a byte.
    buffer, limit = TMemoryBuffer(content), len(content)
    (parsed := kind[1][0]()).read(TCompactProtocolAccelerated(buffer, container_length_limit=limit))
    return parsed
