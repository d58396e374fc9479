"""The CUDA target. Importing this loads neither CuPy nor Numba."""

from __future__ import annotations

from gpuframe.compiler import kernel_cache
from gpuframe.compiler.build import Compiler
from gpuframe.targets.base import Target
from planner.errors import TargetError
from planner.physical.profile import TargetProfile

# Two blocks with this much memory share an SM of an H100.
PROFILE = TargetProfile(
    block=256, warp=32, fixed_rows=None, block_words=12 * 1024, max_rank_sort_keys=6144
)

FRAME_WORDS = 384
"""The driver reserves the interpreter's frame for every thread that the GPU can hold."""


def compiler_for(capability: tuple[int, int], versions: str) -> Compiler:
    return Compiler("cuda", f"{capability} {versions} {PROFILE.block}", FRAME_WORDS, (capability,))


def open_device() -> Target:
    install = "Install the extra that fits the driver: gpuframe[cuda12] or gpuframe[cuda13]."
    if kernel_cache.version_of("numba-cuda") is None:
        raise TargetError(f"The GPU cannot be used: numba-cuda is missing. {install}")
    try:
        from gpuframe.targets.cuda.device import CudaTarget

        return CudaTarget()
    except ImportError as error:
        raise TargetError(f"The GPU cannot be used: CuPy does not import. {install}") from error
    except RuntimeError as error:
        raise TargetError(f"The GPU cannot be used: {error}.") from error
