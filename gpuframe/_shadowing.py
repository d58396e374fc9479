"""Imported first, to explain the failure when another module named `planner` hides ours."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path

_OURS = Path(__file__).parents[1] / "planner" / "__init__.py"

if (
    (_spec := find_spec("planner"))
    and _spec.origin
    and Path(_spec.origin).resolve() != _OURS.resolve()
):
    raise ImportError(
        f"gpuframe needs its own package named 'planner', but Python finds {_spec.origin} first. "
        "Rename that module, or run from another folder."
    )
