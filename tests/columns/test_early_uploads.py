"""Decoding threads send values to the GPU before their upload is asked for."""

import gc
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuframe as gf
from gpuframe.targets import current_target
from gpuframe.targets.base import Buffer
from gpuframe.targets.cuda.early_copies import EarlyCopies
from gpuframe.targets.memory import Ledger

BLOCK = 1 << 20


@pytest.fixture
def gpu():
    if current_target().name != "cuda":
        pytest.skip("only the cuda target takes copies early")
    gc.collect()
    return current_target()


def test_row_groups_of_any_size_and_type_arrive_whole(tmp_path):
    rows, rng = 2**18 + 2**18 + 77, np.random.default_rng(0)
    numbers = pa.array(rng.integers(-(2**40), 2**40, rows), mask=rng.random(rows) < 0.1)
    costs = pa.array([Decimal("1.25"), None, Decimal("-7.50")])
    table = pa.table(
        {
            "n": numbers,
            "byte": rng.integers(-128, 128, rows).astype("int8"),
            "flag": rng.random(rows) < 0.5,
            "cost": costs.take(rng.integers(0, 3, rows)),
            "city": pa.array(["Oslo", None, "Bern"]).take(rng.integers(0, 3, rows)),
            "nothing": pa.nulls(rows),
        }
    )
    pq.write_table(table, path := tmp_path / "t.parquet", row_group_size=2**18)
    assert gf.read_parquet(path).to_arrow().equals(table)


def test_a_copy_serves_its_slices_until_its_end_is_taken():
    copies, content = EarlyCopies(), np.zeros(100, np.uint8)
    view = copies.add(content[10:90], lambda _: Buffer(5000, 80, None))
    assert copies.take(content[:20]) is copies.take(content[80:]) is None
    assert copies.take(view[:30]) == Buffer(5000, 30, None)
    assert copies.take(view[30:]) == Buffer(5030, 50, None)
    assert copies.take(view) is None


def test_a_copy_goes_with_the_last_arrow_buffer_over_its_bytes():
    copies = EarlyCopies()
    held = pa.py_buffer(copies.add(np.zeros(80, np.uint8), lambda _: Buffer(5000, 80, None))).slice(
        9
    )
    assert copies
    del held
    assert not copies


def test_giving_up_waits_for_a_copy_that_is_on_its_way():
    copies, is_sending = EarlyCopies(), threading.Event()

    def slowly(_):
        is_sending.set()
        time.sleep(0.05)
        return Buffer(5000, 80, None)

    with ThreadPoolExecutor(1) as pool:
        sent = pool.submit(copies.add, np.zeros(80, np.uint8), slowly)
        is_sending.wait()
        with copies.given_up():
            meanwhile = copies.add(np.zeros(80, np.uint8), slowly)
    assert copies.take(sent.result()) is copies.take(meanwhile) is None


def test_spare_bytes_take_half_of_the_room_and_count_as_room():
    ledger = Ledger()
    with gf.config(memory_limit=1000):
        leases = [ledger.lease(200), *(ledger.spare_lease(100, 10**6) for _ in range(5))]
        assert leases[-1] is None
        assert (ledger.in_use, ledger.needed, ledger.room()) == (600, 200, 800)
        del leases[1:]
        assert (ledger.in_use, ledger.spare, ledger.peak) == (200, 0, 600)


def test_sent_and_unsent_pieces_mix(gpu):
    rng, before = np.random.default_rng(0), gpu.memory.in_use
    sizes = [5, BLOCK, 9 * BLOCK + 1, 3, BLOCK - 1, BLOCK // 2, 7]
    contents = [rng.integers(0, 256, size, np.uint8) for size in sizes]
    pieces = [gpu.upload_early(each) if n % 3 == 1 else each for n, each in enumerate(contents)]
    assert gpu.memory.in_use == before + 2 * BLOCK
    gpu.upload(pieces, buffer := gpu.allocate(sum(sizes)))
    assert np.array_equal(gpu.download(buffer), np.concatenate(contents))
    del buffer
    assert gpu.memory.in_use == before


def test_copies_give_way_to_an_allocation(gpu):
    before = gpu.memory.in_use
    with gf.config(memory_limit=before + 4 * BLOCK):
        pieces = [gpu.upload_early(np.full(BLOCK, n, np.uint8)) for n in range(4)]
        assert gpu.memory.in_use == before + 2 * BLOCK
        gpu.upload(pieces, buffer := gpu.allocate(4 * BLOCK))
    assert np.array_equal(gpu.download(buffer), np.concatenate(pieces))
