"""Rolling windows, for Expr and Series alike."""

from __future__ import annotations

from datetime import timedelta
from typing import Self

from gpuframe.api.expr.arguments import IntoExpr, as_expression
from gpuframe.api.expr.operators import Operators
from gpuframe.api.expr.reductions import Interpolation, quantile_options
from planner.bind.checks import non_negative
from planner.bind.expressions import rolling
from planner.bind.relations.time_windows import Closed


class Rolling(Operators):
    __slots__ = ()

    def rolling_sum(
        self, window_size: int, *, min_samples: int | None = None, center: bool = False
    ) -> Self:
        """The sum of the `window_size` rows that end at each row, or surround it if `center`.

        The result is null unless `min_samples` of them, by default all, are not null.

        >>> sales["units"].rolling_sum(2, min_samples=1).to_list()
        [3, 8, 5, 2]
        """
        return self._by_rows("sum", window_size, min_samples, center)

    def rolling_mean(
        self, window_size: int, *, min_samples: int | None = None, center: bool = False
    ) -> Self:
        """The mean of each window. Windows are as in `rolling_sum`."""
        return self._by_rows("mean", window_size, min_samples, center)

    def rolling_min(
        self, window_size: int, *, min_samples: int | None = None, center: bool = False
    ) -> Self:
        """The minimum of each window. NaN propagates. Windows are as in `rolling_sum`."""
        return self._by_rows("min", window_size, min_samples, center)

    def rolling_max(
        self, window_size: int, *, min_samples: int | None = None, center: bool = False
    ) -> Self:
        """The maximum of each window. NaN propagates. Windows are as in `rolling_sum`."""
        return self._by_rows("max", window_size, min_samples, center)

    def rolling_median(
        self, window_size: int, *, min_samples: int | None = None, center: bool = False
    ) -> Self:
        """The median of each window. Windows are as in `rolling_sum`."""
        return self._by_rows("median", window_size, min_samples, center)

    def rolling_var(
        self,
        window_size: int,
        *,
        min_samples: int | None = None,
        center: bool = False,
        ddof: int = 1,
    ) -> Self:
        """The variance of each window. Windows are as in `rolling_sum`."""
        ddof = non_negative("rolling_var", "ddof", ddof)
        return self._by_rows("var", window_size, min_samples, center, ddof)

    def rolling_std(
        self,
        window_size: int,
        *,
        min_samples: int | None = None,
        center: bool = False,
        ddof: int = 1,
    ) -> Self:
        """The standard deviation of each window. Windows are as in `rolling_sum`."""
        ddof = non_negative("rolling_std", "ddof", ddof)
        return self._by_rows("std", window_size, min_samples, center, ddof)

    def rolling_quantile(
        self,
        quantile: float,
        interpolation: Interpolation = "nearest",
        window_size: int = 2,
        *,
        min_samples: int | None = None,
        center: bool = False,
    ) -> Self:
        """A quantile of each window. Windows are as in `rolling_sum`."""
        options = quantile_options("rolling_quantile", quantile, interpolation)
        return self._by_rows("quantile", window_size, min_samples, center, *options)

    def rolling_sum_by(
        self,
        by: IntoExpr,
        window_size: str | timedelta,
        *,
        min_samples: int = 0,
        closed: Closed = "right",
    ) -> Self:
        """The sum of the rows whose `by` is within `window_size` before each row's.

        `by` is a date, datetime, duration or integer, in any order. `closed` says which ends of the
        window belong to it. The result is null unless `min_samples` values are not null.

        >>> sales.select(gf.col("price").rolling_sum_by("units", "2i")).to_series().to_list()
        [2.0, 2.0, None, 0.5]
        """
        return self._by_value("sum", by, window_size, min_samples, closed)

    def rolling_mean_by(
        self,
        by: IntoExpr,
        window_size: str | timedelta,
        *,
        min_samples: int = 1,
        closed: Closed = "right",
    ) -> Self:
        """The mean of each window. Windows are as in `rolling_sum_by`."""
        return self._by_value("mean", by, window_size, min_samples, closed)

    def rolling_min_by(
        self,
        by: IntoExpr,
        window_size: str | timedelta,
        *,
        min_samples: int = 1,
        closed: Closed = "right",
    ) -> Self:
        """The minimum of each window. NaN propagates. Windows are as in `rolling_sum_by`."""
        return self._by_value("min", by, window_size, min_samples, closed)

    def rolling_max_by(
        self,
        by: IntoExpr,
        window_size: str | timedelta,
        *,
        min_samples: int = 1,
        closed: Closed = "right",
    ) -> Self:
        """The maximum of each window. NaN propagates. Windows are as in `rolling_sum_by`."""
        return self._by_value("max", by, window_size, min_samples, closed)

    def rolling_median_by(
        self,
        by: IntoExpr,
        window_size: str | timedelta,
        *,
        min_samples: int = 1,
        closed: Closed = "right",
    ) -> Self:
        """The median of each window. Windows are as in `rolling_sum_by`."""
        return self._by_value("median", by, window_size, min_samples, closed)

    def rolling_var_by(
        self,
        by: IntoExpr,
        window_size: str | timedelta,
        *,
        min_samples: int = 1,
        closed: Closed = "right",
        ddof: int = 1,
    ) -> Self:
        """The variance of each window. Windows are as in `rolling_sum_by`."""
        ddof = non_negative("rolling_var_by", "ddof", ddof)
        return self._by_value("var", by, window_size, min_samples, closed, ddof)

    def rolling_std_by(
        self,
        by: IntoExpr,
        window_size: str | timedelta,
        *,
        min_samples: int = 1,
        closed: Closed = "right",
        ddof: int = 1,
    ) -> Self:
        """The standard deviation of each window. Windows are as in `rolling_sum_by`."""
        ddof = non_negative("rolling_std_by", "ddof", ddof)
        return self._by_value("std", by, window_size, min_samples, closed, ddof)

    def rolling_quantile_by(
        self,
        by: IntoExpr,
        window_size: str | timedelta,
        *,
        quantile: float,
        interpolation: Interpolation = "nearest",
        min_samples: int = 1,
        closed: Closed = "right",
    ) -> Self:
        """A quantile of each window. Windows are as in `rolling_sum_by`."""
        options = quantile_options("rolling_quantile_by", quantile, interpolation)
        return self._by_value("quantile", by, window_size, min_samples, closed, *options)

    def _by_rows(
        self, name: str, size: int, min_samples: int | None, center: bool, *options: object
    ) -> Self:
        build = rolling.by_rows(name, size, min_samples, center, options)
        return self._combine(f"rolling_{name}", build, shown=[size])

    def _by_value(
        self,
        name: str,
        by: IntoExpr,
        size: str | timedelta,
        min_samples: int,
        closed: Closed,
        *options: object,
    ) -> Self:
        build = rolling.by_value(name, size, min_samples, closed, options)
        return self._combine(f"rolling_{name}_by", build, as_expression(by), shown=[size])
