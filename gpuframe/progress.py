"""A progress bar for slow work, in a terminal or a notebook.

Work only signs in and out of a list. One thread, which sleeps while the list is empty, does all the
drawing, so the bar moves during a long compilation or kernel and fast work never touches a stream.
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
from typing import Self, TextIO

from gpuframe import settings

QUIET_SECONDS = 2.0
REDRAW_SECONDS = 0.2

_BAR_CELLS = 20
_MARKER_CELLS = 3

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
        self._drawn_cells = 0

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
            if self._drawn_cells:
                self._write(f"\r{' ' * self._drawn_cells}\r")

    def draw(self) -> None:
        seconds = time.monotonic() - self._start
        if seconds >= QUIET_SECONDS:
            share, activity = self.state()
            line = f"gpuframe [{_bar(share, seconds)}] {seconds:.0f} s  {activity}"
            # A line that wraps cannot be overwritten.
            line = line[: shutil.get_terminal_size().columns - 1].ljust(self._drawn_cells)
            self._drawn_cells = len(line)
            self._context.run(self._write, f"\r{line}")

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError, ValueError):  # Work goes on if its terminal has gone.
            self._stream.write(text)
            self._stream.flush()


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


def _bar(share: float | None, seconds: float) -> str:
    if share is not None:
        return ("#" * int(share * _BAR_CELLS)).ljust(_BAR_CELLS, ".")
    offset = int(seconds / REDRAW_SECONDS) % (_BAR_CELLS - _MARKER_CELLS + 1)
    return ("." * offset + "#" * _MARKER_CELLS).ljust(_BAR_CELLS, ".")
