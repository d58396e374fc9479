"""From a block of JSON text to Arrow columns.

pyarrow decodes what it can decode exactly. It refuses NaN and mixed types, rounds long integers,
and names no line in its errors, so Python's `json` takes the blocks that have any of those.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa

from gpuframe.io.files import DamagedFileError, UnclearFileError
from gpuframe.io.json.inference import Number, Shape

_SPACE = re.compile(r"[ \t\r\n]*")
_FIRST_BYTE = re.compile(rb"[ \t\r\n]*(.?)", re.DOTALL)
_AS_SQUARE_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b"[]{}\n"))
_MAX_BLOCK_BYTES = 2**31 - 1
_CONTEXT = 20
_MAX_DEPTH = 60
"""Arrow IPC, which carries spilled rows, takes few more levels."""


class Findings(NamedTuple):
    shape: Shape
    rows: int
    table: pa.Table | None
    """The rows in the types that pyarrow inferred, if it could."""


def first_byte(content: bytes) -> bytes:
    found = _FIRST_BYTE.match(content)
    assert found
    return found[1]


def inspect(content: bytes, first_line: int, *, takes_arrays: bool) -> Findings:
    with suppress(RecursionError):
        found = _findings(content, first_line, takes_arrays=takes_arrays)
        if found.shape.depth() <= _MAX_DEPTH:
            return found
    raise UnclearFileError(f"its values are nested too deeply. The limit is {_MAX_DEPTH} levels")


def _findings(content: bytes, first_line: int, *, takes_arrays: bool) -> Findings:
    if (takes_arrays or first_byte(content) != b"[") and not _misleads_pyarrow(content):
        with suppress(pa.ArrowException, UnicodeError):
            table, shape = _by_pyarrow(content, None), Shape()
            for batch in table.to_batches():
                shape.add_array(batch.to_struct_array())
            return Findings(shape, table.num_rows, table)
    shape, rows = Shape(), 0
    for record in _records(content, first_line, takes_arrays=takes_arrays):
        shape.add_value(record)
        rows += 1
    return Findings(shape, rows, None)


def _misleads_pyarrow(content: bytes) -> bool:
    """Version 25 takes a line of `null` for a row, and overflows its stack on deep nesting."""
    brackets = content.translate(_AS_SQUARE_BRACKETS, _NOT_STRUCTURE).replace(b"[]", b"")
    return b"\nnull" in content or b"[" * 2 * _MAX_DEPTH in brackets


def decode(content: bytes, schema: pa.Schema) -> pa.Table:
    """For a block that was inspected, and types that hold its values."""
    with suppress(pa.ArrowException):
        return _by_pyarrow(content, schema)
    record = pa.struct(schema)
    rows = [_converted(each, record) for each in _records(content, 1, takes_arrays=True)]
    return pa.Table.from_struct_array(pa.array(rows, record))


def _by_pyarrow(content: bytes, schema: pa.Schema | None) -> pa.Table:
    from pyarrow import json as arrow_json  # Programs that read no JSON do not pay for it.

    if is_array := first_byte(content) == b"[":
        content = b'{"rows":%b}' % content
        schema = schema and pa.schema({"rows": pa.list_(pa.struct(schema))})
    elif first_byte(content) != b"{":
        raise pa.ArrowInvalid("no object")
    table = arrow_json.read_json(
        pa.BufferReader(content),
        arrow_json.ReadOptions(False, min(len(content) + 1, _MAX_BLOCK_BYTES)),
        arrow_json.ParseOptions(schema, True, "infer" if schema is None else "ignore"),
    )
    table.validate(full=True)
    if not is_array:
        return table
    records = table.column(0).chunk(0).values
    if table.shape != (1, 1) or not pa.types.is_struct(records.type) or records.null_count:
        raise pa.ArrowInvalid("no array of objects")
    return pa.Table.from_struct_array(records)


def _records(content: bytes, first_line: int, *, takes_arrays: bool) -> Iterator[dict[str, Any]]:
    try:
        text = content.decode()
    except UnicodeDecodeError as error:
        line = first_line + content.count(b"\n", 0, error.start)
        raise UnclearFileError(f"line {line:,} is not UTF-8. Save the file as UTF-8") from None

    def place(at: int) -> str:
        start = text.rfind("\n", 0, at) + 1
        line = first_line + text.count("\n", 0, at)
        near = text[max(start, at - _CONTEXT) : at + _CONTEXT].partition("\n")[0]
        return f"line {line:,}, column {at - start + 1:,}, near {near!r}"

    decoder = json.JSONDecoder(
        parse_int=Number, parse_float=Number, parse_constant=Number, object_pairs_hook=_object
    )
    at = _after_space(text, 0)
    while at < len(text):
        try:
            value, end = decoder.raw_decode(text, at)
            if text.find("\\u", at, end) >= 0:
                json.dumps(value, ensure_ascii=False).encode()
        except json.JSONDecodeError as error:
            # A record that was cut short fails only after the white space that follows it.
            failed = min(error.pos, len(text.rstrip()))
            raise DamagedFileError(f"{place(failed)}: {error.msg.removesuffix(' at')}") from None
        except UnicodeEncodeError:
            raise UnclearFileError(
                f"{place(at)}: a text in this value has half of a surrogate pair"
            ) from None
        except UnclearFileError as error:
            raise UnclearFileError(f"{place(at)}: {error}") from None
        if isinstance(value, list) and not takes_arrays:
            raise UnclearFileError(f"{place(at)}: this is an array, not an object. Use read_json")
        for record in value if isinstance(value, list) else [value]:
            if not isinstance(record, dict):
                raise UnclearFileError(
                    f"{place(at)}: a row must be an object, not {_text(record)[:_CONTEXT]}"
                )
            yield record
        at = _after_space(text, end)


def _after_space(text: str, at: int) -> int:
    found = _SPACE.match(text, at)
    assert found
    return found.end()


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise UnclearFileError(f"an object in this value repeats the key {key!r}. Remove one")
    return members


def _converted(value: Any, kind: pa.DataType) -> Any:
    if value is None or pa.types.is_boolean(kind):
        return value
    if pa.types.is_string(kind):
        return value if isinstance(value, str) else _text(value)
    if pa.types.is_struct(kind):
        return {field.name: _converted(value.get(field.name), field.type) for field in kind}
    if pa.types.is_list(kind):
        return [_converted(item, kind.value_type) for item in value]
    return float(value) if pa.types.is_floating(kind) else int(value)


def _text(value: Any) -> str:
    """As `json.dumps`, which would put quotes around a `Number`."""
    if isinstance(value, Number):
        return value
    if isinstance(value, list):
        return f"[{','.join(map(_text, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{_text(key)}:{_text(each)}" for key, each in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
