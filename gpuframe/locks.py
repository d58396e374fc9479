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


parsing = fork_safe_lock()
"""Before Python 3.11.8, `ast.parse` can raise SystemError if another thread calls it meanwhile."""

toolchain = threading.RLock()
"""Held while a target opens or a kernel is compiled and loaded. A fork waits for it, because Numba,
LLVM and the imports in progress have locks of their own, which a child could not release."""

spawning = threading.RLock()
"""Held while a process starts. A child forked meanwhile would hold open the pipe whose end tells
`subprocess` that it has started."""

# The hook that was registered last runs first. The compiler logs and spawns, so a fork must wait
# for it before it takes `spawning`, and before the hooks of `logging` and thread pools take theirs.
import_module("concurrent.futures.thread")
for _lock in (spawning, toolchain):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
