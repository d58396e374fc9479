"""A pipeline as the text of one kernel."""

from gpuframe.codegen.kernel import KernelSource, generate

__all__ = ["KernelSource", "generate"]
