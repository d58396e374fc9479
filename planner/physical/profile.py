"""What lowering and code generation know of a target."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class TargetProfile:
    block: int
    """Threads in a block."""
    warp: int
    fixed_rows: int | None
    """Rows a thread takes from each tile, or None to choose from a kernel's use of registers."""
    block_words: int
    """The most block memory that a group table may take, in 8-byte words."""
    max_rank_sort_keys: int
    """Up to here, a rank sort, which compares every pair, beats the library's sort."""
    stack_bytes: int | None = None
    """If a block is one thread: what its arrays may take of its stack. Others take block memory."""
    cheap_dense_slots: int = 1 << 16
    """A direct-addressed table of this size is worth it, however few of its slots are used."""
    decoded_batch_bytes: int = 10**9
    """What a batch of a file's pages may take while it is decoded."""
    splits_pages: bool = True
    """Whether it pays to parse a long compressed page twice more, so that many warps unpack it."""
    min_zstd_pages: float = 48
    """A kernel takes as long as its longest Zstd page, while the host unpacks about so many."""

    @property
    def items_per_task(self) -> int:
        """The items that stand for a long task of a warp's own, which is worth a CPU's thread."""
        return self.warp if self.is_simt else self.items_per_thread * 64

    @property
    def is_simt(self) -> bool:
        """Whether a block is many threads in warps, as on a GPU, and not one thread in a loop."""
        return self.block > 1

    @property
    def items_per_thread(self) -> int:
        """How many of a generic kernel's items the launch provides one thread for."""
        return self.fixed_rows or 1
