"""Single columns to the target under test and back."""

import numpy as np
import pyarrow as pa

from gpuframe.columns import Table, table_from_arrow, table_to_arrow
from gpuframe.targets import current_target

LENGTHS = [0, 1, 31, 32, 33, 255, 256, 257, 1023, 1024, 1025, 4097, 8191, 8192, 8193, 70_001]
MILLIONS = 3_000_017


def upload(values):
    return table_from_arrow(pa.table({"x": values}), current_target()).columns["x"]


def table_of(column):
    return Table(column.target, {"x": column}, column.length)


def download(column):
    table = table_to_arrow(table_of(column))
    table.validate(full=True)
    return table["x"]


def round_trip(table):
    return table_to_arrow(table_from_arrow(table, current_target()))


def with_nulls(values, arrow_type=None, seed=0):
    """About a fifth of the rows become null, and keep their bits."""
    mask = np.random.default_rng(seed).random(len(values)) < 0.2
    return pa.array(values, arrow_type, mask=mask)


def texts(numbers):
    """A different text for each number, of many lengths."""
    return [f"{n:x}é{'-' * (n % 19)}" if n else "" for n in map(int, numbers)]


def dictionary(indices, entries, index_type="int32", ordered=False):
    indices = pa.array(indices, index_type)
    return pa.DictionaryArray.from_arrays(indices, entries, ordered=ordered, safe=False)
