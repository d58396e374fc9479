"""Running plans: optimizing, lowering and compiling each once, then running its stages in order."""

from gpuframe.execution.compilation import kernel_texts, precompile
from gpuframe.execution.explanation import explain
from gpuframe.execution.query import collect, prepare
from gpuframe.execution.sources import untouched_origins
from gpuframe.execution.streaming import stream

__all__ = [
    "collect",
    "explain",
    "kernel_texts",
    "precompile",
    "prepare",
    "stream",
    "untouched_origins",
]
