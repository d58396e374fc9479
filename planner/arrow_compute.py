"""`pyarrow.compute`, imported on first use, as it would slow down `import gpuframe`."""

from __future__ import annotations

from typing import Any


def __getattr__(name: str) -> Any:
    if name.startswith("_"):  # Tools probe every loaded module for such names.
        raise AttributeError(name)
    import pyarrow.compute as pc

    return getattr(pc, name)
