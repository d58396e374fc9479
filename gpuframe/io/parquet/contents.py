"""Reading the bytes of column chunks, in few system calls."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, groupby
from operator import itemgetter

import numpy as np
import pyarrow as pa

from gpuframe.io.files import DamagedFileError
from gpuframe.io.parquet.chunks import Chunks
from gpuframe.io.splits import Decoder
from gpuframe.io.stores.handle import RemoteFile, Span
from gpuframe.targets.base import HostBytes
from gpuframe.targets.mappings import map_file
from gpuframe.threads import in_parallel
from planner.formats import abi

_LARGE_BYTES = 4 << 20
"""So much is worth a mapping, or a thread."""
_RUN_BYTES = 1 << 20
"""Adjacent chunks are read together up to about this size, which leaves work for every thread."""
_SPANNED_BYTES = 128 << 10
"""Within this range, reading the gaps between chunks costs less than a call for each."""

_Read = tuple[list[HostBytes], pa.NativeFile | None]
"""A file's pieces, and the file if they are mapped and so have not been read yet."""


@contextmanager
def contents_of(chunks: Chunks) -> Iterator[list[HostBytes]]:
    """The chunks' bytes, end to end. The files must not change until the block has ended."""
    jobs, nbytes = _runs(chunks), int(chunks.records[:, abi.SOURCE_BYTES].sum())
    # A task for each small local file would cost more than reading it.
    step = 1 if jobs[0][0].file.is_remote else _LARGE_BYTES * len(jobs) // max(1, nbytes) + 1
    shares = (jobs[start : start + step] for start in range(0, len(jobs), step))
    by_share = in_parallel(lambda share: [_read(*job) for job in share], shares)
    found = list(chain.from_iterable(by_share))
    yield [piece for pieces, _ in found for piece in pieces]
    for (decoder, _), (_, mapped) in zip(jobs, found, strict=True):
        if mapped is not None:
            with decoder.file.reading(decoder.format):
                decoder.require_unchanged(mapped)


def _runs(chunks: Chunks) -> list[tuple[Decoder, list[Span]]]:
    """Each file's ranges, with adjacent ones merged."""
    is_used = chunks.spans[..., 1] > 0
    is_used[:, 0] = True
    files, (starts, sizes) = chunks.files[is_used.nonzero()[0]], chunks.spans[is_used].T
    blocks, begins_run = starts // _RUN_BYTES, np.ones(len(starts), np.bool_)
    begins_run[1:] = (files[1:] != files[:-1]) | (blocks[1:] != blocks[:-1])
    begins_run[1:] |= starts[1:] != (starts + sizes)[:-1]
    [firsts] = begins_run.nonzero()
    spans = zip(starts[firsts].tolist(), np.add.reduceat(sizes, firsts).tolist(), strict=True)
    return [
        (chunks.decoders[file], [span for _, span in own])
        for file, own in groupby(zip(files[firsts].tolist(), spans, strict=True), itemgetter(0))
    ]


def _read(decoder: Decoder, spans: list[Span]) -> _Read:
    first, end = min(spans)[0], max(map(sum, spans))
    is_large = end - first >= _LARGE_BYTES and sum(size for _, size in spans) >= _LARGE_BYTES
    with decoder.file.reading(decoder.format):
        handle = decoder.file.open()
        is_local = isinstance(handle, pa.OSFile)
        is_small = is_local and end - first <= _SPANNED_BYTES
        # For a small file, the check after reading is enough, and saves a system call.
        if not is_small:
            decoder.require_unchanged(handle)
            if end > handle.size():
                raise DamagedFileError("a column lies beyond its end")
        if is_local and is_large:
            # Nothing is read yet: the upload reads these ranges straight into its own buffers.
            whole = np.frombuffer(map_file(handle.fileno()), np.uint8)
            return [whole[start : start + size] for start, size in spans], handle

        source = handle.prefetched(spans) if isinstance(handle, RemoteFile) else handle

        def read(span: Span) -> HostBytes:
            start, size = span
            if len(content := source.read_at(size, start)) < size:
                decoder.require_unchanged(handle)
                raise DamagedFileError("a column lies beyond its end")
            return np.frombuffer(content, np.uint8)

        if is_small:
            whole = read((first, end - first))
            pieces = [whole[start - first : start - first + size] for start, size in spans]
        else:
            pieces = list((in_parallel if is_large else map)(read, spans))
        decoder.require_unchanged(handle)
        return pieces, None
