"""Running plans. `query.py` is the way in."""

from gpuframe.execution.explanation import explain
from gpuframe.execution.query import collect, stream
from gpuframe.execution.sources import untouched_origins

__all__ = ["collect", "explain", "stream", "untouched_origins"]
