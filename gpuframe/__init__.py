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

import typing as _typing

from gpuframe import _shadowing  # noqa: F401
from gpuframe.api import _pickle_migration  # noqa: F401
from gpuframe.api import missing as _missing
from gpuframe.api.expr.expression import Expr
from gpuframe.api.expr.functions import (
    all,
    all_horizontal,
    any_horizontal,
    arctan2,
    arg_where,
    coalesce,
    col,
    concat_str,
    corr,
    cov,
    exclude,
    int_range,
    len,
    lit,
    max,
    max_horizontal,
    mean,
    mean_horizontal,
    min,
    min_horizontal,
    rolling_corr,
    rolling_cov,
    sum,
    sum_horizontal,
    when,
)
from gpuframe.api.expr.time_functions import (
    date,
    date_range,
    datetime,
    datetime_range,
    duration,
    from_epoch,
)
from gpuframe.api.expr.udf import recurrence, udf
from gpuframe.api.frame.base import Schema
from gpuframe.api.frame.dataframe import DataFrame
from gpuframe.api.frame.group_by import GroupBy
from gpuframe.api.frame.inputs import concat, from_arrow, from_pandas, sql
from gpuframe.api.frame.lazyframe import LazyFrame
from gpuframe.api.frame.series import Series
from gpuframe.api.io.partitioning import PartitionBy
from gpuframe.api.io.readers import (
    read_csv,
    read_ipc,
    read_json,
    read_ndjson,
    read_parquet,
    scan_csv,
    scan_ipc,
    scan_ndjson,
    scan_parquet,
)
from gpuframe.api.regression import Fit, ols, rolling_ols
from gpuframe.settings import config
from gpuframe.targets import warm_up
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
from planner.ir.types import (
    Boolean,
    DataType,
    Date,
    Datetime,
    Decimal,
    Duration,
    Enum,
    Float32,
    Float64,
    Int8,
    Int16,
    Int32,
    Int64,
    List,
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
    "Enum",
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
    "List",
    "Null",
    "OutOfBoundsError",
    "OutOfMemoryError",
    "PartitionBy",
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
    "all_horizontal",
    "any_horizontal",
    "arctan2",
    "arg_where",
    "coalesce",
    "col",
    "concat",
    "concat_str",
    "config",
    "corr",
    "cov",
    "date",
    "date_range",
    "datetime",
    "datetime_range",
    "duration",
    "exclude",
    "from_arrow",
    "from_epoch",
    "from_pandas",
    "int_range",
    "len",
    "lit",
    "max",
    "max_horizontal",
    "mean",
    "mean_horizontal",
    "min",
    "min_horizontal",
    "ols",
    "read_csv",
    "read_ipc",
    "read_json",
    "read_ndjson",
    "read_parquet",
    "recurrence",
    "rolling_corr",
    "rolling_cov",
    "rolling_ols",
    "scan_csv",
    "scan_ipc",
    "scan_ndjson",
    "scan_parquet",
    "sql",
    "sum",
    "sum_horizontal",
    "udf",
    "warm_up",
    "when",
]

if not _typing.TYPE_CHECKING:

    def __getattr__(name):
        is_method = name in ("count", "first", "last", "median", "n_unique", "std", "var")
        way = f"Use gf.col(name).{name}()." if is_method else None
        raise _missing.missing_name("gpuframe", name, __all__, way)
