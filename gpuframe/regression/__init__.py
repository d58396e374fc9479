"""Least squares as an extension of code generation and execution. Importing it registers it."""

from gpuframe.regression import codegen, partitioned, stages  # noqa: F401
