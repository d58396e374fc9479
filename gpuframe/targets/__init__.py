"""Where kernels run. Nothing outside this package knows which target is in use."""

from __future__ import annotations

import threading
from functools import cache

from gpuframe import settings
from gpuframe.notices import warn
from gpuframe.targets.base import Target
from planner.errors import TargetError

_opening = threading.RLock()


def current_target() -> Target:
    return target_named(settings.target_name())


def target_named(name: str) -> Target:
    with _opening:
        return _open(name)


@cache
def _open(name: str) -> Target:
    if name == "cpu":
        from gpuframe.targets.cpu import CpuTarget

        return CpuTarget()
    if name == "cuda":
        from gpuframe.targets.cuda import open_device

        return open_device()
    try:
        return _open("cuda")
    except TargetError as reason:
        warn(f"Running on the CPU. {reason} Set GPUFRAME_TARGET=cpu to silence this.")
        return _open("cpu")
