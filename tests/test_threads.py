"""Host work on several cores."""

import threading

import pyarrow as pa

from gpuframe.threads import in_parallel


def test_work_within_a_full_pool_starts_no_threads(monkeypatch):
    monkeypatch.setattr(pa, "cpu_count", lambda: 2)
    both_started = threading.Barrier(2, timeout=60)

    def outer(item):
        both_started.wait()
        inner = list(in_parallel(lambda n: (n, threading.get_ident()), range(3)))
        both_started.wait()
        return item, inner == [(n, threading.get_ident()) for n in range(3)]

    assert list(in_parallel(outer, "ab")) == [("a", True), ("b", True)]
