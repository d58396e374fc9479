"""Where kernels run. Other packages see only a `Target` and its `TargetProfile`."""

from __future__ import annotations

from gpuframe import locks, settings
from gpuframe.compiler import kernel_cache
from gpuframe.compiler.warm_up import build_ahead
from gpuframe.targets.base import Target
from gpuframe.user_warnings import warn
from planner.errors import FileError, TargetError

_opened: dict[str, Target] = {}
_fallback_notice: list[str] = []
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
    if name not in _opened:
        with locks.toolchain:
            if name not in _opened:
                _opened[name] = _open(name)
    return _opened[name]


def warm_up() -> None:
    """Compile, on every core, all that lets a new query start at once on the current target.

    The results stay in the kernel cache, so this is needed once for each installation. It resumes
    if it was interrupted. Queries work without it, but wait for the compiler at first.
    """
    compiler = current_target().compiler
    if not kernel_cache.is_writable():
        raise FileError(
            f"warm_up: the kernel cache, {kernel_cache.folder()}, must be a folder that you own "
            "and only you can write to. Set GPUFRAME_CACHE_DIR to one."
        )
    if not build_ahead(compiler):
        raise FileError(
            f"warm_up: the kernel cache, {kernel_cache.folder()}, could not be written. "
            "Free some space on its disk, or set GPUFRAME_CACHE_DIR to another folder."
        )


def fallback_notices() -> list[str]:
    """The warning that "auto" gave when it took the CPU, if that choice is in force."""
    return list(_fallback_notice) if settings.target_name() == "auto" else []


def _open(name: str) -> Target:
    if name == "cpu":
        from gpuframe.targets.cpu import CpuTarget

        return CpuTarget()
    if name == "cuda":
        from gpuframe.targets.cuda import open_device

        return open_device()
    try:
        return target_named("cuda")
    except TargetError as reason:
        notice = f"Running on the CPU. {reason} Set GPUFRAME_TARGET=cpu to silence this."
    _fallback_notice[:] = [notice]
    warn(notice)
    return target_named("cpu")
