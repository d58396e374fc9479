"""The sections of a kernel's text, which steps append to."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from gpuframe.codegen.writer import TileWriter
from planner.physical.device import DeviceFunction, kernels
from planner.physical.profile import TargetProfile
from planner.physical.steps import Problem
from planner.physical.values import Value


@dataclass
class KernelSections:
    profile: TargetProfile
    has_coded_scans: bool = False
    """Whether scans name their operator by a code, as the interpreter needs."""
    rounds_by_tile: bool = False
    """Whether the size of a tile shows in a result that both tiers must round alike."""
    writer: TileWriter = field(default_factory=TileWriter)
    definitions: list[str] = field(default_factory=list)
    """Lines at the top of the module."""
    tile_ending: list[str] = field(default_factory=list)
    ending: list[str] = field(default_factory=list)
    """Lines after the last tile."""
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    state_words: int = 0
    """How many words each tile publishes, over all of its scans."""
    scratch_words: int = 1
    """Block memory of a fixed size. The first word is the tile's ticket."""
    cell_words: int = 0
    """Block memory after the scratch, whose size does not show in the text."""
    row_bytes: int = 128
    """The bytes of registers that a thread's rows may take, in a kernel with no scan."""
    has_barriers: bool = False
    """Whether a tile has a block-wide barrier, so that no warp may exit the tile loop early."""
    rows_per_thread: int | None = None
    """Set by a step that needs the same tile size in several kernels."""
    tile_loop: Callable[[list[str]], list[str]] | None = None
    """Wraps a tile's lines in a step's own loop over the tiles, in a kernel with no scan."""
    counters: dict[Value, str] = field(default_factory=dict)
    """For each `Position`, the variable that holds the running row count at the end of a tile."""

    def report(self) -> str:
        return self.call(kernels.core.tiles.report, "status", "int64(problem)", "int64(warnings)")

    def call(self, function: DeviceFunction, *args: object) -> str:
        return f"{self.writer.imported(function)}({', '.join(map(str, args))})"
