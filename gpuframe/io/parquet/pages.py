"""A batch of column chunks on the target: finding, unpacking and decoding its pages in kernels."""

from __future__ import annotations

import zlib
from collections.abc import Iterable
from functools import cache
from itertools import groupby

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gpuframe.io.files import DamagedFileError
from gpuframe.io.parquet.chunks import HOST_CODECS, Chunks, NotForKernelsError
from gpuframe.io.parquet.contents import by_chunk, contents_of
from gpuframe.targets.base import Buffer, HostBytes, Target
from gpuframe.threads import in_parallel
from planner.formats import abi
from planner.physical.device import DeviceFunction, kernels

Record = NDArray[np.int64]

_GUESSED_PAGES_A_CHUNK, _GUESSED_PAGE_BYTES = 4, 4096
_PADDING = np.zeros(abi.PADDING_BYTES, np.uint8)
_ZSTD = pa.Codec("zstd")
_parquet = kernels.parquet


class PageBatch:
    """Call its steps in order: `find_pages`, `unpack`, `decode`, and `rebuild_texts` if needed.

    `columns` has each column's record, which the caller reads and fills in between the steps.
    """

    def __init__(self, chunks: Chunks, column_count: int, target: Target) -> None:
        """Reads and uploads the chunks. Another thread may do this while kernels run."""
        self.chunks, self._target = chunks, target
        with contents_of(chunks) as contents:
            self._source = target.uploaded(*contents, _PADDING)
        self._records = records = chunks.records.copy()
        sizes = records[:, abi.SOURCE_BYTES]
        records[:, abi.SOURCE] = self._source.address + np.cumsum(sizes) - sizes
        self._chunks = target.uploaded(records.ravel().view(np.uint8))
        on_host = records[records[:, abi.CODEC] == abi.ON_HOST, abi.COLUMN]
        self._contents = by_chunk(contents, chunks) if len(on_host) else []
        self._header = np.zeros(abi.HEADER_WORDS + column_count * abi.COLUMN_WORDS, np.int64)
        self.columns = self._header[abi.HEADER_WORDS :].reshape(column_count, abi.COLUMN_WORDS)
        self.columns[on_host, abi.IS_UNPACKED] = 1
        target.synchronize()  # The kernels may be launched on another stream.

    def find_pages(self) -> None:
        chunks = len(self.chunks)
        self._count = _GUESSED_PAGES_A_CHUNK * chunks + self._source.nbytes // _GUESSED_PAGE_BYTES
        while True:
            capacity, self._pages = (
                self._count,
                self._target.allocate(8 * abi.PAGE_WORDS * self._count),
            )
            header = self._run(_parquet.headers.find_pages, chunks, chunks, capacity)
            found = self._checked(header)
            self._count = int(found[abi.PAGE_COUNT])
            if self._count <= capacity:
                self._header[:] = found
                return

    def unpack(self, columns: Iterable[int]) -> dict[int, Buffer]:
        """Gives the unpacked pages of each of `columns`, which must be all that have chunks."""
        raw = {}
        for number in columns:
            nbytes = int(self.columns[number, abi.RAW_BYTES]) + abi.PADDING_BYTES
            raw[number] = self._target.allocate(nbytes)
            self.columns[number, abi.RAW] = raw[number].address
        tables = self._target.uploaded(_crc_tables())
        header = self._run(_parquet.unpack.unpack_pages, self._count, self._count, tables)
        self._checked(header)
        if self._contents:
            self._unpack_on_host(raw)
        return raw

    def decode(self) -> Record:
        """Gives the columns' records as decoding left them."""
        found = self._checked(self._run(_parquet.decode.decode_pages, self._count, self._count))
        return found[abi.HEADER_WORDS :].reshape(self.columns.shape)

    def rebuild_texts(self) -> None:
        self._checked(self._run(_parquet.decode.rebuild_texts, self._count, self._count))

    def _run(self, kernel: DeviceFunction, warps: int, *args: Buffer | int) -> Buffer:
        target, header = self._target, self._target.uploaded(self._header.view(np.uint8))
        items = warps * target.profile.items_per_task
        target.run(kernel, items, header, self._chunks, self._pages, *args)
        return header

    def _checked(self, header: Buffer) -> Record:
        found = self._target.download(header).view(np.int64)
        defect, number = divmod(int(found[abi.DEFECT]), 1 << abi.CHUNK_BITS)
        if defect == abi.UNSUPPORTED:
            raise NotForKernelsError(self.chunks.name_of(number), abi.DEFECTS[defect])
        if defect:
            with self.chunks.reading(number):
                raise DamagedFileError(
                    f"column {self.chunks.name_of(number)!r} has {abi.DEFECTS[defect]}"
                )
        return found

    def _unpack_on_host(self, raw: dict[int, Buffer]) -> None:
        """For the codecs that have no kernel. The pages are uploaded in their buffer's order."""
        listed = self._pages.part(0, 8 * abi.PAGE_WORDS * self._count)
        pages = self._target.download(listed).view(np.int64).reshape(-1, abi.PAGE_WORDS)
        chunks = self._records[pages[:, abi.CHUNK]]
        start = pages[:, abi.BODY] - chunks[:, abi.SOURCE] + pages[:, abi.LEVELS_END]
        end = start + pages[:, abi.BODY_BYTES] - pages[:, abi.LEVELS_END]
        fields = abi.CHUNK, abi.RAW_SIZE, abi.IS_COMPRESSED, abi.RAW_OFFSET
        table = np.column_stack([pages[:, fields], start, end])
        table = table[
            (self.columns[chunks[:, abi.COLUMN], abi.IS_UNPACKED] != 0) & (table[:, 1] > 0)
        ]
        grouped = groupby(sorted(table.tolist()), lambda page: page[0])
        unpacked: dict[int, list[tuple[int, HostBytes]]] = {}
        for number, found in in_parallel(self._unpacked, [(n, list(own)) for n, own in grouped]):
            unpacked.setdefault(int(self._records[number, abi.COLUMN]), []).extend(found)
        for column, pieces in unpacked.items():
            self._target.upload(
                [piece for _, piece in sorted(pieces, key=lambda each: each[0])], raw[column]
            )

    def _unpacked(
        self, job: tuple[int, list[list[int]]]
    ) -> tuple[int, list[tuple[int, HostBytes]]]:
        number, pages = job
        content, name, found = self._contents[number], self.chunks.name_of(number), []
        codec = HOST_CODECS[int(self.chunks.compressions[number])]
        with self.chunks.reading(number):
            for _, size, is_compressed, offset, start, end in pages:
                body = content[start:end]
                found.append(
                    (
                        offset,
                        _decompressed(body, size, codec, name) if is_compressed else body[:size],
                    )
                )
        return number, found


def _decompressed(body: HostBytes, size: int, codec: str, name: str) -> HostBytes:
    if codec == "zstd":
        return np.frombuffer(_ZSTD.decompress(body, size), np.uint8)
    # For other codecs, `decompress` would fill up a short result with whatever was in memory.
    result = pa.CompressedInputStream(pa.py_buffer(body), codec).read_buffer(size + 1)
    if len(result) != size:
        raise DamagedFileError(f"column {name!r} has {abi.DEFECTS[abi.BAD_COMPRESSION]}")
    return np.frombuffer(result, np.uint8)


@cache
def _crc_tables() -> HostBytes:
    """The remainder of each byte followed by up to seven zeros, with no inversion at either end."""
    inverted = 0xFFFFFFFF
    messages = (bytes([byte]) + bytes(zeros) for zeros in range(8) for byte in range(256))
    return np.array([zlib.crc32(each, inverted) ^ inverted for each in messages], np.uint32).view(
        np.uint8
    )
