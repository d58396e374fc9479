"""A batch of column chunks on the target: finding, unpacking and decoding its pages in kernels."""

from __future__ import annotations

import zlib
from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from gpuframe.io.files import DamagedFileError
from gpuframe.io.parquet.chunks import Chunks, NotForKernelsError
from gpuframe.io.parquet.contents import by_chunk, contents_of
from gpuframe.io.parquet.host_codecs import unpack_on_host
from gpuframe.targets.base import Buffer, HostBytes, Target
from planner.formats import abi
from planner.physical.device import DeviceFunction, kernels

Record = NDArray[np.int64]

_GUESSED_PAGES_A_CHUNK, _GUESSED_PAGE_BYTES = 4, 4096
_PADDING = np.zeros(abi.PADDING_BYTES, np.uint8)
_parquet = kernels.parquet


class PageBatch:
    """Call its steps in order: `upload`, `find_pages`, `unpack`, `decode`, perhaps `rebuild_texts`.

    `columns` has each column's record, which the caller reads and fills in between the steps.
    """

    def __init__(self, chunks: Chunks, column_count: int, target: Target) -> None:
        self.chunks, self._target = chunks, target
        self._records = records = chunks.records.copy()
        sizes = records[:, abi.SOURCE_BYTES]
        self._source = target.allocate(int(sizes.sum()) + abi.PADDING_BYTES)
        records[:, abi.SOURCE] = self._source.address + np.cumsum(sizes) - sizes
        self._chunks = target.uploaded(records.ravel().view(np.uint8))
        self._header = np.zeros(abi.HEADER_WORDS + column_count * abi.COLUMN_WORDS, np.int64)
        self.columns = self._header[abi.HEADER_WORDS :].reshape(column_count, abi.COLUMN_WORDS)
        self.columns[records[records[:, abi.CODEC] == abi.ON_HOST, abi.COLUMN], abi.IS_UNPACKED] = 1
        self._contents: list[HostBytes] = []
        target.synchronize()  # Queued work may still be using this memory for its last owner.

    def upload(self) -> None:
        """Another thread may do this while kernels run."""
        with contents_of(self.chunks) as contents:
            self._target.upload_alongside([*contents, _PADDING], self._source)
        if self.columns[:, abi.IS_UNPACKED].any():
            self._contents = by_chunk(contents, self.chunks)

    def find_pages(self) -> None:
        chunks = len(self.chunks)
        self._count = _GUESSED_PAGES_A_CHUNK * chunks + self._source.nbytes // _GUESSED_PAGE_BYTES
        while True:
            capacity, self._pages = (
                self._count,
                self._target.allocate(8 * abi.PAGE_WORDS * self._count),
            )
            header = self._uploaded_header()
            self._run(_parquet.headers.find_pages, header, chunks, chunks, capacity)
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
        target, count = self._target, self._count
        header, tables = self._uploaded_header(), target.uploaded(_crc_tables())
        # A page that is split has over two whole pieces for its one short one.
        most, pieces = 2 * sum(each.nbytes for each in raw.values()) // abi.PIECE_BYTES, None
        if target.profile.splits_pages and most > 4:
            pieces = target.allocate(16 * most)
            self._run(_parquet.split.split_pages, header, count, count, pieces)
        warps = max(count, most // 2) if pieces else count
        self._checked(self._run(_parquet.unpack.unpack_pages, header, warps, count, tables, pieces))
        if self._contents:
            self._unpack_on_host(raw)
        return raw

    def decode(self) -> Record:
        """Gives the columns' records as decoding left them."""
        found = self._on_each_page(_parquet.decode.decode_pages)
        return found[abi.HEADER_WORDS :].reshape(self.columns.shape)

    def rebuild_texts(self) -> None:
        self._on_each_page(_parquet.decode.rebuild_texts)

    def _on_each_page(self, kernel: DeviceFunction) -> Record:
        return self._checked(self._run(kernel, self._uploaded_header(), self._count, self._count))

    def _uploaded_header(self) -> Buffer:
        return self._target.uploaded(self._header.view(np.uint8))

    def _run(
        self, kernel: DeviceFunction, header: Buffer, warps: int, *args: Buffer | int | None
    ) -> Buffer:
        items = warps * self._target.profile.items_per_task
        self._target.run(kernel, items, header, self._chunks, self._pages, *args)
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
        listed = self._pages.part(0, 8 * abi.PAGE_WORDS * self._count)
        pages = self._target.download(listed).view(np.int64).reshape(-1, abi.PAGE_WORDS)
        chunks = self._records[pages[:, abi.CHUNK]]
        pages[:, abi.BODY] -= chunks[:, abi.SOURCE]
        pages = pages[self.columns[chunks[:, abi.COLUMN], abi.IS_UNPACKED] != 0]
        unpack_on_host(pages, self.chunks, self._contents, raw, self._target)


@cache
def _crc_tables() -> HostBytes:
    """The remainder of each byte followed by up to seven zeros, with no inversion at either end."""
    inverted = 0xFFFFFFFF
    messages = (bytes([byte]) + bytes(zeros) for zeros in range(8) for byte in range(256))
    return np.array([zlib.crc32(each, inverted) ^ inverted for each in messages], np.uint32).view(
        np.uint8
    )
