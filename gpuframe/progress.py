"""A progress bar for slow work, in a terminal or a notebook.

A task only adds itself to a list. One background thread refreshes the bar, so it moves during a
long compilation or kernel, and fast work neither imports tqdm nor touches a stream.
"""

from __future__ import annotations

import contextlib
import contextvars
import os
import shutil
import sys
import threading
import time
from functools import cache
from typing import Any, Self, TextIO

from gpuframe import settings

QUIET_SECONDS = 2.0
REDRAW_SECONDS = 0.2

_FORMAT = "gpuframe |{bar:20}| {desc}"

_last_asked: tuple[TextIO | None, bool] = None, False


def is_shown() -> bool:
    """Whether a person is watching. Asking the system once for each stream is enough."""
    global _last_asked
    if _last_asked[0] is not sys.stderr:
        _last_asked = sys.stderr, _is_interactive(sys.stderr)
    return _last_asked[1] and settings.shows_progress()


class Task:
    """Work that shows a bar if its `with` block lasts. Of several, the oldest is shown."""

    def __init__(self, activity: str) -> None:
        self._activity = activity
        self._painter = _painter() if is_shown() else None
        self._bar: Any = None

    def state(self) -> tuple[float | None, str]:
        """The share that is done, if it is known, and what is happening now."""
        return None, self._activity

    def __enter__(self) -> Self:
        if self._painter:
            self._start, self._stream = time.monotonic(), sys.stderr
            # A notebook finds the cell that output belongs to in the context.
            self._context = contextvars.copy_context()
            self._painter.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        if self._painter:
            self._painter.remove(self)
            if self._bar is not None:
                with contextlib.suppress(OSError, ValueError):
                    self._bar.close()

    def draw(self) -> None:
        if (seconds := time.monotonic() - self._start) < QUIET_SECONDS:
            return
        share, activity = self.state()
        with contextlib.suppress(OSError, ValueError):  # Work goes on if its terminal has gone.
            if self._bar is None:
                self._bar = self._context.run(_open_bar, self._stream)
            self._bar.n, self._bar.desc = share or 0, f"{seconds:.0f} s  {activity}"
            self._context.run(self._bar.refresh)


def _open_bar(stream: TextIO) -> Any:
    from tqdm import tqdm  # It is slow to import.

    # tqdm's own lock would fix the program's multiprocessing start method.
    bar = type("Bar", (tqdm,), {"_lock": threading.RLock(), "monitor_interval": 0})
    # Given its size, tqdm also draws on a terminal that reports none.
    size = {"ncols": shutil.get_terminal_size().columns - 1, "nrows": 2}
    return bar(total=1, file=stream, leave=False, position=0, bar_format=_FORMAT, **size)


class _Painter:
    def __init__(self) -> None:
        self._tasks: list[Task] = []
        self._drawing = threading.Lock()
        self._awake = threading.Event()
        threading.Thread(target=self._paint, name="gpuframe-progress", daemon=True).start()

    def add(self, task: Task) -> None:
        self._tasks.append(task)
        if not self._awake.is_set():
            self._awake.set()

    def remove(self, task: Task) -> None:
        with self._drawing:
            self._tasks.remove(task)

    def _paint(self) -> None:
        while self._awake.wait():
            time.sleep(REDRAW_SECONDS)
            # Cleared before the look at the list, so that a task added meanwhile is not missed.
            self._awake.clear()
            with self._drawing:
                if self._tasks:
                    self._awake.set()
                    self._tasks[0].draw()


@cache
def _painter() -> _Painter:
    return _Painter()


os.register_at_fork(after_in_child=_painter.cache_clear)  # Threads do not survive a fork.


def _is_interactive(stream: TextIO | None) -> bool:
    if any(kind.__module__.startswith("ipykernel.") for kind in type(stream).__mro__):
        return True
    try:
        return stream is not None and stream.isatty()
    except (AttributeError, ValueError):
        return False
