"""A dataframe and SQL engine that compiles queries into fused GPU kernels.

The examples in this package's docstrings start from:

>>> import gpuframe as gf
>>> sales = gf.DataFrame(
...     {
...         "shop": ["north", "south", "north", None],
...         "units": [3, 5, None, 2],
...         "price": [1.5, 2.0, 4.0, 0.5],
...     }
... )
"""

from gpuframe import _shadowing  # noqa: F401
from gpuframe.api.base import Schema
from gpuframe.api.dataframe import DataFrame
from gpuframe.api.expr import Expr
from gpuframe.api.functions import (
    all,
    arctan2,
    arg_where,
    coalesce,
    col,
    corr,
    cov,
    int_range,
    len,
    lit,
    max,
    mean,
    min,
    rolling_corr,
    rolling_cov,
    sum,
    when,
)
from gpuframe.api.group_by import GroupBy
from gpuframe.api.inputs import concat, from_arrow, read_csv, read_ipc, read_parquet, scan_ipc, sql
from gpuframe.api.lazyframe import LazyFrame
from gpuframe.api.regression import Fit
from gpuframe.api.series import Series
from gpuframe.api.users import recurrence, udf
from gpuframe.settings import config
from planner.errors import (
    ColumnNotFoundError,
    ComputeError,
    FileError,
    GpuFrameError,
    GpuFrameWarning,
    InvalidOperationError,
    OutOfBoundsError,
    OutOfMemoryError,
    SchemaError,
    SQLError,
    TargetError,
)
from planner.types import (
    Boolean,
    DataType,
    Date,
    Datetime,
    Decimal,
    Duration,
    Float32,
    Float64,
    Int8,
    Int16,
    Int32,
    Int64,
    Null,
    String,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
)

__all__ = [
    "Boolean",
    "ColumnNotFoundError",
    "ComputeError",
    "DataFrame",
    "DataType",
    "Date",
    "Datetime",
    "Decimal",
    "Duration",
    "Expr",
    "FileError",
    "Fit",
    "Float32",
    "Float64",
    "GpuFrameError",
    "GpuFrameWarning",
    "GroupBy",
    "Int8",
    "Int16",
    "Int32",
    "Int64",
    "InvalidOperationError",
    "LazyFrame",
    "Null",
    "OutOfBoundsError",
    "OutOfMemoryError",
    "SQLError",
    "Schema",
    "SchemaError",
    "Series",
    "String",
    "TargetError",
    "UInt8",
    "UInt16",
    "UInt32",
    "UInt64",
    "all",
    "arctan2",
    "arg_where",
    "coalesce",
    "col",
    "concat",
    "config",
    "corr",
    "cov",
    "from_arrow",
    "int_range",
    "len",
    "lit",
    "max",
    "mean",
    "min",
    "read_csv",
    "read_ipc",
    "read_parquet",
    "recurrence",
    "rolling_corr",
    "rolling_cov",
    "scan_ipc",
    "sql",
    "sum",
    "udf",
    "when",
]
