"""A batch of column chunks on the target: finding, unpacking and decoding its pages in kernels."""

from __future__ import annotations

import zlib
from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from gpuframe.io.files import DamagedFileError
from gpuframe.io.parquet.chunks import Chunks, NotForKernelsError
from gpuframe.io.parquet.contents import contents_of
from gpuframe.io.parquet.host_codecs import unpack_on_host
from gpuframe.targets.base import Buffer, HostBytes, Target
from planner.formats import abi, zstd
from planner.physical.device import DeviceFunction, kernels

Record = NDArray[np.int64]

_GUESSED_PAGES_A_CHUNK, _GUESSED_PAGE_BYTES = 4, 4096
_TYPICAL_PAGE_BYTES = 1 << 17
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
        target.synchronize()  # Queued work may still be using this memory for its last owner.

    def upload(self) -> None:
        """Another thread may do this while kernels run."""
        with contents_of(self.chunks) as contents:
            self._target.upload_alongside([*contents, _PADDING], self._source)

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
        left = set(self._records[:, abi.CODEC].tolist()) & {abi.ZSTD, abi.ON_HOST}
        if abi.ZSTD in left and self._unpacked_zstd():
            left.remove(abi.ZSTD)
        if left:
            self._unpack_on_host(left, raw)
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
        self,
        kernel: DeviceFunction,
        header: Buffer,
        warps: int,
        *args: Buffer | int | None,
        block_words: int = 0,
    ) -> Buffer:
        items = warps * self._target.profile.items_per_task
        self._target.run(
            kernel, items, header, self._chunks, self._pages, *args, block_words=block_words
        )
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

    def _unpacked_zstd(self) -> bool:
        """Whether the kernel was worth running, and unpacked every Zstd page."""
        profile, count = self._target.profile, self._count
        numbers = np.unique(self._records[self._records[:, abi.CODEC] == abi.ZSTD, abi.COLUMN])
        longest = max(int(self._header[abi.LONGEST_ZSTD_PAGE]), _TYPICAL_PAGE_BYTES)
        words = zstd.WARP_WORDS * profile.block // profile.warp
        is_worth = self.columns[numbers, abi.RAW_BYTES].sum() >= profile.min_zstd_pages * longest
        if not is_worth or words > profile.block_words:
            return False
        header, alphabets = self._uploaded_header(), self._target.uploaded(_zstd_alphabets())
        self._run(_parquet.zstd.unpack_zstd, header, count, count, alphabets, block_words=words)
        return not self._target.download(header).view(np.int64)[abi.DEFECT]

    def _unpack_on_host(self, codecs: set[int], raw: dict[int, Buffer]) -> None:
        listed = self._pages.part(0, 8 * abi.PAGE_WORDS * self._count)
        pages = self._target.download(listed).view(np.int64).reshape(-1, abi.PAGE_WORDS)
        pages = pages[np.isin(self._records[pages[:, abi.CHUNK], abi.CODEC], list(codecs))]
        pages[:, abi.BODY] -= self._source.address
        unpack_on_host(pages, self.chunks, self._target.download(self._source), raw, self._target)


@cache
def _zstd_alphabets() -> HostBytes:
    return np.array(zstd.alphabet_words(), np.int64).view(np.uint8)


@cache
def _crc_tables() -> HostBytes:
    """The remainder of each byte followed by up to seven zeros, with no inversion at either end."""
    inverted = 0xFFFFFFFF
    messages = (bytes([byte]) + bytes(zeros) for zeros in range(8) for byte in range(256))
    return np.array([zlib.crc32(each, inverted) ^ inverted for each in messages], np.uint32).view(
        np.uint8
    )
