"""A pipeline as the text of one kernel."""

from gpuframe.codegen.kernel import KernelSource, generate, generate_interpreted

__all__ = ["KernelSource", "generate", "generate_interpreted"]
