"""Locks that a forked child never finds held by a thread that it lacks."""

from __future__ import annotations

import os
import threading
from importlib import import_module


def fork_safe_lock() -> threading.RLock:
    """A lock for the life of the process, which a child gets back unlocked.

    What it guards must be usable between any two statements.
    """
    lock = threading.RLock()
    os.register_at_fork(after_in_child=lock._at_fork_reinit)  # type: ignore[attr-defined]
    return lock


toolchain = threading.RLock()
"""Held while a target opens or a kernel is compiled and loaded. A fork waits for it, because Numba,
LLVM and the imports in progress have locks of their own, which a child could not release."""

# The hook that was registered last runs first. The compiler logs, so a fork must wait for it before
# the hooks of `logging` and of thread pools take their locks.
import_module("concurrent.futures.thread")
os.register_at_fork(
    before=toolchain.acquire, after_in_parent=toolchain.release, after_in_child=toolchain.release
)
