"""A `with gf.config` block belongs to its thread or task. A bare call is for the process."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

import gpuframe as gf
from gpuframe import settings
from gpuframe.settings import memory_limit
from gpuframe.threads import in_parallel


@pytest.fixture(autouse=True)
def _restored():
    yield
    gf.config(memory_limit="auto")


def in_a_new_thread():
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(memory_limit).result()


def test_overlapping_blocks_in_two_threads():
    step = threading.Barrier(2, timeout=60)

    def work(limit, leaves_first):
        with gf.config(memory_limit=limit):
            step.wait()
            seen = memory_limit()
            step.wait()
            if not leaves_first:
                step.wait()
        if leaves_first:
            step.wait()
        return seen, memory_limit()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, [1, 2], [True, False])) == [(1, None), (2, None)]
    assert memory_limit() is None


def test_overlapping_blocks_in_two_tasks():
    async def work(limit):
        with gf.config(memory_limit=limit):
            await asyncio.sleep(0)
            return memory_limit()

    async def both():
        return await asyncio.gather(work(1), work(2))

    assert (asyncio.run(both()), memory_limit()) == ([1, 2], None)


def test_a_block_does_not_reach_other_threads_before_it_is_entered(monkeypatch):
    enter, seen = gf.config.__enter__, []
    monkeypatch.setattr(
        gf.config, "__enter__", lambda self: seen.append(in_a_new_thread()) or enter(self)
    )
    with gf.config(memory_limit=1):
        assert (memory_limit(), in_a_new_thread(), seen) == (1, None, [None])


def test_a_bare_call_is_for_every_thread_and_blocks_nest():
    kept = gf.config(memory_limit=1)
    assert in_a_new_thread() == 1, kept
    with ExitStack() as stack:
        stack.enter_context(gf.config(memory_limit=2))
        with gf.config(memory_limit="auto"):
            assert memory_limit() is None
            gf.config(memory_limit=3)
            assert (memory_limit(), in_a_new_thread()) == (3, 1)
        assert (memory_limit(), in_a_new_thread()) == (2, 1)
    assert memory_limit() == 1


def test_our_own_threads_see_the_block():
    with gf.config(memory_limit=1):
        assert set(in_parallel(lambda _: memory_limit(), range(8))) == {1}


def test_a_generators_block_can_end_inside_another():
    def strictly():
        with gf.config(strict=True):
            yield

    next(generator := strictly())
    with gf.config(reproducible=True):
        generator.close()
        assert (settings.is_strict(), settings.is_reproducible()) == (False, True)
