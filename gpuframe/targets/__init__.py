"""Where kernels run. Nothing outside this package knows which target is in use."""

from __future__ import annotations

import threading
from functools import cache

from gpuframe import settings
from gpuframe.notices import warn
from gpuframe.targets.base import Target
from planner.errors import TargetError

_opening = threading.RLock()
_DLPACK_CUDA, _DLPACK_CUDA_MANAGED = 2, 13


def current_target() -> Target:
    return target_named(settings.target_name())


def target_holding(array: object) -> Target:
    """The target in whose memory another library's array is."""
    if hasattr(array, "__dlpack_device__"):
        on_gpu = array.__dlpack_device__()[0] in (_DLPACK_CUDA, _DLPACK_CUDA_MANAGED)
    else:
        on_gpu = hasattr(array, "__cuda_array_interface__")
    return target_named("cuda" if on_gpu else "cpu")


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
