"""The db-benchmark's main tables: no nulls, unsorted, 100 values in each small group key.

They have the shape of the originals but other checksums, as those come from R's random numbers.
Group keys of text, and the two small join keys of text, are dictionaries.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator
from numpy.typing import NDArray

_FEW = 100
_TEXT_CHUNK_ROWS = 1 << 22

_Keys = NDArray[np.int32]
_Generators = Mapping[str, Callable[[Generator], object]]


def group_by_tables(rows: int) -> dict[str, pa.Table]:
    def numbers(most: int, random: Generator) -> _Keys:
        return random.integers(1, most + 1, rows, dtype=np.int32)

    def labels(most: int, digits: int, random: Generator) -> pa.Array:
        return _encoded(numbers(most, random), most, digits)

    many = rows // _FEW
    generators: _Generators = {
        "id1": partial(labels, _FEW, 3),
        "id2": partial(labels, _FEW, 3),
        "id3": partial(labels, many, 10),
        "id4": partial(numbers, _FEW),
        "id5": partial(numbers, _FEW),
        "id6": partial(numbers, many),
        "v1": partial(numbers, 5),
        "v2": partial(numbers, 15),
        "v3": partial(_measurements, rows),
    }
    return {"x": _table(generators, np.random.default_rng(1))}


def join_tables(rows: int) -> dict[str, pa.Table]:
    """`x`, and three tables to join to it, which are unique in id1, id2 and id3 respectively."""
    random = np.random.default_rng(2)
    sizes = {"id1": max(rows // 10**6, 10), "id2": max(rows // 10**3, 10), "id3": rows}
    # Each side takes its keys from one end of a domain, so nine in ten are on both sides.
    domains = {
        name: random.permutation(np.arange(1, size + size // 10 + 1, dtype=np.int32))
        for name, size in sizes.items()
    }
    left = {name: domain[: sizes[name]] for name, domain in domains.items()}
    right = {name: domain[-sizes[name] :] for name, domain in domains.items()}

    def table(side: Mapping[str, _Keys], key_count: int, value: str, random: Generator) -> pa.Table:
        names = list(side)[:key_count]
        length = sizes[names[-1]]
        generators = {name: partial(_each_at_least_once, side[name], length) for name in names}
        made = _table(generators, random)
        for name, twin in zip(names, ("id4", "id5", "id6"), strict=False):
            keys = made[name].to_numpy()
            text = _plain(keys) if name == "id3" else _encoded(keys, len(domains[name]))
            made = made.append_column(twin, text)
        return made.append_column(value, pa.array(_measurements(length, random)))

    plans = {
        "x": (left, 3, "v1"),
        "small": (right, 1, "v2"),
        "medium": (right, 2, "v2"),
        "big": (right, 3, "v2"),
    }
    with ThreadPoolExecutor() as pool:
        tables = {name: pool.submit(table, *plan, *random.spawn(1)) for name, plan in plans.items()}
    return {name: future.result() for name, future in tables.items()}


def _table(generators: _Generators, random: Generator) -> pa.Table:
    with ThreadPoolExecutor() as pool:
        columns = {name: pool.submit(make, *random.spawn(1)) for name, make in generators.items()}
    return pa.table({name: future.result() for name, future in columns.items()})


def _measurements(rows: int, random: Generator) -> NDArray[np.float64]:
    return random.uniform(0, 100, rows).round(6)


def _each_at_least_once(keys: _Keys, rows: int, random: Generator) -> _Keys:
    column = np.concatenate([keys, random.choice(keys, rows - len(keys))])
    random.shuffle(column)
    return column


def _encoded(numbers: _Keys, most: int, digits: int = 0) -> pa.Array:
    entries = _labels(np.arange(1, most + 1, dtype=np.int32), digits)
    return pa.DictionaryArray.from_arrays(numbers - 1, entries)


def _plain(numbers: _Keys) -> pa.ChunkedArray:
    with ThreadPoolExecutor() as pool:
        chunks = np.array_split(numbers, len(numbers) // _TEXT_CHUNK_ROWS + 1)
        return pa.chunked_array(list(pool.map(_labels, chunks)))


def _labels(numbers: _Keys, digits: int = 0) -> pa.Array:
    padded = pc.ascii_lpad(pa.array(numbers).cast(pa.string()), digits, "0")
    return pc.binary_join_element_wise("id", padded, "")
