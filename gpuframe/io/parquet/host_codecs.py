"""Unpacking, on host threads, the pages that no kernel unpacks."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gpuframe.io.files import DamagedFileError
from gpuframe.io.parquet.chunks import HOST_CODECS, Chunks
from gpuframe.targets.base import Buffer, HostBytes, Target
from gpuframe.threads import in_parallel
from planner.formats import abi

_SHARE_BYTES = 4 << 20
"""A thread uploads this much as soon as it has it, and so reuses memory that is in its cache."""
_ZSTD = pa.Codec("zstd")


def unpack_on_host(
    pages: NDArray[np.int64],
    chunks: Chunks,
    source: HostBytes,
    raw: Mapping[int, Buffer],
    target: Target,
) -> None:
    """Fills each column's buffer in `raw`. A page's BODY here counts from the start of `source`."""
    pages = pages[pages[:, abi.RAW_SIZE] > 0]
    columns = chunks.records[pages[:, abi.CHUNK], abi.COLUMN]
    order = np.lexsort((pages[:, abi.RAW_OFFSET], columns))
    pages, columns = pages[order], columns[order]
    shares = pages[:, abi.RAW_OFFSET] // _SHARE_BYTES
    [cuts] = ((np.diff(columns) != 0) | (np.diff(shares) != 0)).nonzero()

    def unpacked(page: list[int]) -> HostBytes:
        number, start, size = page[abi.CHUNK], page[abi.BODY], page[abi.RAW_SIZE]
        body = source[start + page[abi.LEVELS_END] : start + page[abi.BODY_BYTES]]
        if not page[abi.IS_COMPRESSED]:
            return body[:size]
        codec = HOST_CODECS[int(chunks.compressions[number])]
        with chunks.reading(number):
            return _decompressed(body, size, codec, chunks.name_of(number))

    def upload(share: NDArray[np.int64]) -> None:
        pieces, first = list(map(unpacked, share.tolist())), share[0].tolist()
        buffer = raw[int(chunks.records[first[abi.CHUNK], abi.COLUMN])]
        part = buffer.part(first[abi.RAW_OFFSET], sum(map(len, pieces)))
        target.upload_alongside(pieces, part)

    if len(pages):
        is_small = pages[:, abi.RAW_SIZE].sum() < _SHARE_BYTES
        deque((map if is_small else in_parallel)(upload, np.split(pages, cuts + 1)), 0)


def _decompressed(body: HostBytes, size: int, codec: str, name: str) -> HostBytes:
    if codec == "zstd":
        return np.frombuffer(_ZSTD.decompress(body, size), np.uint8)
    # For other codecs, `decompress` would fill up a short result with whatever was in memory.
    result = pa.CompressedInputStream(pa.py_buffer(body), codec).read_buffer(size + 1)
    if len(result) != size:
        raise DamagedFileError(f"column {name!r} has {abi.DEFECTS[abi.BAD_COMPRESSION]}")
    return np.frombuffer(result, np.uint8)
