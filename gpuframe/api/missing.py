"""Errors that suggest an alternative to a Polars or pandas name that gpuframe lacks."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import TYPE_CHECKING

from planner.errors import InvalidOperationError

_POLARS_ADVICE = {
    "map_elements map_batches map_rows map_groups rolling_map cumulative_eval": (
        "Python cannot run on the rows. Use expressions, or compile a function with gf.udf."
    ),
    "iter_rows iter_slices row to_dicts rows_by_key": "Use rows(), after slice() if need be.",
    "iter_columns get_columns": "Use to_dict().",
    "vstack extend append merge_sorted": "Use gf.concat() on frames.",
    "hstack insert_column replace_column with_columns_seq": "Use with_columns().",
    "clone rechunk shrink_to_fit shrink_dtype set_sorted cache": (
        "Leave it out: columns never change, and the engine picks their storage."
    ),
    "clear": "Use head(0).",
    "drop_in_place": "Use drop(), and keep its result.",
    "partition_by": "Use group_by() or over(), or filter() for one part.",
    "scatter set zip_with update": "Columns never change. Use gf.when().then().otherwise().",
    "sql SQLContext": "Use gf.sql(query, name=frame).",
    "sql_expr": "Pass the SQL text itself wherever an expression goes.",
    "glimpse show style": "Use print(), head() or schema.",
    "show_graph inspect profile": "Use explain(), or explain(analyze=True).",
    "to_jax": "Use jax.dlpack.from_dlpack() on a Series, or on to_cupy().",
    "from_dict from_dicts from_records from_numpy from_torch from_dataframe": (
        "Use gf.DataFrame(), which takes a dict of columns, a matrix or an Arrow table."
    ),
    "read_ipc_stream": "Use gf.read_ipc(), which reads streams too.",
    "read_excel read_avro read_database read_delta scan_delta": (
        "Read the data with Polars, and pass the result to gf.from_arrow()."
    ),
    "Categorical Utf8": "Use gf.String, which is stored as codes when that pays, or gf.Enum.",
    "Config": "Use gf.config().",
    "approx_n_unique": "Use n_unique().",
    "bin_intervals": "Use cut().",
    "selectors": "Use gf.col() or gf.exclude() with names, types or a pattern such as '^x_.*$'.",
    "qcut bin_quantiles bin_ranks": "Use cut() with breaks from quantile(), or scale rank().",
    "mode unique_counts": "Use value_counts() on a Series, or group_by().len().",
    "to_integer to_decimal to_physical": "Use cast().",
    "split_exact splitn": "Use split(), then list.get().",
    "extract_groups": "Use extract() for each group.",
    "replace_many": "Use replace_all() for each.",
    "format": "Use gf.concat_str().",
    "struct Struct unnest": "Keep the fields as separate columns.",
    "Time time combine": "Use hour(), minute() and second(), or subtract dt.truncate('1d').",
    "upsample": "Make the times with gf.datetime_range(), and join them to the frame.",
    "arange row_index": "Use gf.int_range(gf.len()), or with_row_index().",
    "arg_sort arg_sort_by": "Use with_row_index(), then sort().",
    "reverse": "Use it on the frame, or sort_by(gf.int_range(gf.len()), descending=True).",
    "has_nulls": "Use null_count().",
    "dot": "Multiply, then sum().",
    "equals": "Use it on a DataFrame or a Series, or == on expressions.",
    "collect_all": "Call collect() on each.",
    "approx_quantile": "Use quantile().",
    "eq ne lt le gt ge add sub mul truediv floordiv mod neg and_ or_ xor": "Use the operator.",
}
_ADVICE = {name: advice for names, advice in _POLARS_ADVICE.items() for name in names.split()}
_PANDAS_NAMES = {
    "assign": "with_columns",
    "astype": "cast",
    "cumsum": "cum_sum",
    "drop_duplicates": "unique",
    "dropna": "drop_nulls",
    "fillna": "fill_null",
    "groupby": "group_by",
    "iloc": "slice",
    "isin": "is_in",
    "isna": "is_null",
    "loc": "filter",
    "melt": "unpivot",
    "merge": "join",
    "nunique": "n_unique",
    "pivot_table": "pivot",
    "query": "filter",
    "sort_values": "sort",
    "to_csv": "write_csv",
    "to_parquet": "write_parquet",
    "tolist": "to_list",
    "values": "to_numpy",
}


class MissingNameError(InvalidOperationError, AttributeError):
    """An AttributeError, so that `hasattr` and `getattr` with a default work."""


class ExplainsMissing:
    __slots__ = ()

    def _way_to(self, name: str) -> str | None:
        """Advice on a missing name that depends on this object."""
        return None

    # A type checker would take this to mean that every name exists.
    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name.startswith("_") or hasattr(type(self), name):
                return object.__getattribute__(self, name)  # Raises the ordinary error.
            raise missing_name(type(self).__name__, name, dir(self), self._way_to(name))


def missing_name(
    owner: str, name: str, names: Iterable[str], way: str | None = None
) -> MissingNameError:
    names = [each for each in names if not each.startswith("_")]
    if way is None and name in _ADVICE:
        lack = f"{owner}.{name} is part of Polars that gpuframe lacks."
        return MissingNameError(f"{lack} {_ADVICE[name]}")
    if way is None and _PANDAS_NAMES.get(name) in names:
        way = f"gpuframe has Polars' names, not pandas'. Use {_PANDAS_NAMES[name]}()."
    if way is None:
        close = difflib.get_close_matches(name, names, n=1, cutoff=0.8)
        way = f"Did you mean {close[0]!r}? " if close else ""
        way += (
            "gpuframe has only part of Polars' API. For the rest, to_polars() copies a frame to "
            "the host, and gf.from_arrow() brings the result back."
        )
    return MissingNameError(f"{owner} has no attribute {name!r}. {way}")
