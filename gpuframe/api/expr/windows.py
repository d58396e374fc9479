"""The methods whose result depends on the order of rows, for Expr and Series alike."""

from __future__ import annotations

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any, Literal, Self, get_args

from gpuframe.api.expr.arguments import IntoExpr, as_expression, as_value
from gpuframe.api.expr.operators import Operators
from planner.bind.checks import non_negative, require_choice
from planner.bind.expressions import ewm, windows
from planner.bind.expressions.aggregates import bind_window, running
from planner.errors import InvalidOperationError
from planner.functions.udf.definitions import accumulation
from planner.functions.windows.ewm import Weighting

FillStrategy = Literal["forward", "backward", "min", "max", "mean", "zero", "one"]
RankMethod = Literal["average", "min", "max", "dense", "ordinal"]


class WindowMethods(Operators):
    """Within `over` or `agg`, each of these sees one group's rows at a time."""

    __slots__ = ()

    def cum_sum(self, *, reverse: bool = False) -> Self:
        """The running sum, from the last row if `reverse`. A null row gives null and adds nothing.

        >>> sales["units"].cum_sum().to_list()
        [3, 8, None, 10]
        """
        return self._running("cum_sum", reverse)

    def cum_prod(self, *, reverse: bool = False) -> Self:
        """The running product, null at a null row."""
        return self._running("cum_prod", reverse)

    def cum_min(self, *, reverse: bool = False) -> Self:
        """The running minimum, null at a null row."""
        return self._running("cum_min", reverse)

    def cum_max(self, *, reverse: bool = False) -> Self:
        """The running maximum, null at a null row."""
        return self._running("cum_max", reverse)

    def cum_count(self, *, reverse: bool = False) -> Self:
        """How many values so far are not null."""
        return self._running("cum_count", reverse)

    def accumulate(self, op: Callable[..., Any]) -> Self:
        """The running `op(earlier, later)`, which must be associative and need not commute.

        A null row gives null and leaves the total as it was.

        >>> sales["units"].accumulate(lambda a, b: a | b).to_list()
        [3, 7, None, 7]
        """
        return self._combine("accumulate", partial(bind_window, "accumulate", accumulation(op)))

    def shift(self, n: int = 1, *, fill_value: IntoExpr = None) -> Self:
        """The value `n` rows earlier, or later if `n` is negative; `fill_value` past the ends.

        >>> sales["units"].shift(fill_value=0).to_list()
        [0, 3, 5, None]
        """
        fill = [] if fill_value is None else [as_value(fill_value)]
        return self._combine("shift", partial(windows.shift, n=n), *fill)

    def diff(self, n: int = 1) -> Self:
        """The value minus the one `n` rows earlier. Unsigned integers give signed ones.

        >>> sales["price"].diff().to_list()
        [None, 0.5, 2.0, -3.5]
        """
        return self._combine("diff", partial(windows.diff, n=n))

    def pct_change(self, n: int = 1) -> Self:
        """The change since `n` rows earlier, as a share of the earlier value."""
        return self._combine("pct_change", partial(windows.pct_change, n=n))

    def fill_null(
        self, value: IntoExpr = None, strategy: FillStrategy | None = None, limit: int | None = None
    ) -> Self:
        """Replace nulls with `value`, or according to `strategy`.

        >>> sales["units"].fill_null(strategy="max").to_list()
        [3, 5, 5, 2]
        """
        if strategy is None and limit is None:
            return self._call("coalesce", as_value(value))
        if value is not None:
            raise InvalidOperationError("fill_null: give a value or a strategy, not both.")
        require_choice("fill_null", "strategy", strategy, get_args(FillStrategy))
        assert strategy is not None
        fill = partial(windows.fill_nulls, strategy=strategy, limit=limit)
        return self._combine("fill_null", fill)

    def forward_fill(self, limit: int | None = None) -> Self:
        """Fill each null with the last value before it, if that is at most `limit` rows away.

        >>> sales["units"].forward_fill().to_list()
        [3, 5, 5, 2]
        """
        return self.fill_null(strategy="forward", limit=limit)

    def backward_fill(self, limit: int | None = None) -> Self:
        """Fill each null with the first value after it, if that is at most `limit` rows away."""
        return self.fill_null(strategy="backward", limit=limit)

    def interpolate(self) -> Self:
        """Fill nulls by linear interpolation. Those at either end stay null.

        >>> sales["units"].interpolate().to_list()
        [3.0, 5.0, 3.5, 2.0]
        """
        return self._combine("interpolate", windows.interpolate)

    def rank(self, method: RankMethod = "average", *, descending: bool = False) -> Self:
        """Each value's rank from 1, and null for a null. `method` decides how ties are ranked.

        >>> gf.Series([7, 3, 7, None]).rank().to_list()
        [2.5, 1.0, 2.5, None]
        """
        require_choice("rank", "method", method, get_args(RankMethod))
        ranked = partial(windows.rank, method=method, descending=bool(descending))
        return self._combine("rank", ranked)

    def rle_id(self) -> Self:
        """A number for each run of equal values, from 0.

        >>> gf.Series([7, 7, None, None, 7]).rle_id().to_list()
        [0, 0, 1, 1, 2]
        """
        return self._combine("rle_id", partial(windows.window_named, "rle_id"))

    def ewm_mean(
        self,
        *,
        com: float | None = None,
        span: float | None = None,
        half_life: float | None = None,
        alpha: float | None = None,
        adjust: bool = True,
        min_samples: int = 1,
        ignore_nulls: bool = False,
    ) -> Self:
        """The exponentially weighted mean: weights decay by a factor of `1 - alpha` per row.

        Give one of `com`, `span`, `half_life` and `alpha`. If not `adjust`, each result is
        `(1 - alpha) * previous + alpha * value`. A null row gives null, and ages the values
        before it unless `ignore_nulls`.

        >>> sales["price"].ewm_mean(alpha=0.5, adjust=False).to_list()
        [1.5, 1.75, 2.875, 1.6875]
        """
        rates = com, span, half_life, alpha
        return self._ewm("ewm_mean", rates, adjust, min_samples, ignore_nulls)

    def ewm_var(
        self,
        *,
        com: float | None = None,
        span: float | None = None,
        half_life: float | None = None,
        alpha: float | None = None,
        adjust: bool = True,
        bias: bool = False,
        min_samples: int = 1,
        ignore_nulls: bool = False,
    ) -> Self:
        """The variance under the weights of `ewm_mean`, corrected for bias unless `bias`."""
        rates = com, span, half_life, alpha
        return self._ewm("ewm_var", rates, adjust, min_samples, ignore_nulls, bias)

    def ewm_std(
        self,
        *,
        com: float | None = None,
        span: float | None = None,
        half_life: float | None = None,
        alpha: float | None = None,
        adjust: bool = True,
        bias: bool = False,
        min_samples: int = 1,
        ignore_nulls: bool = False,
    ) -> Self:
        """The square root of `ewm_var`."""
        rates = com, span, half_life, alpha
        return self._ewm("ewm_std", rates, adjust, min_samples, ignore_nulls, bias)

    def ewm_mean_by(self, by: IntoExpr, *, half_life: str | timedelta) -> Self:
        """The exponentially weighted mean in the order of `by`. Weights halve every `half_life`.

        >>> sales.select(gf.col("price").ewm_mean_by("units", half_life="1i")).to_series().to_list()
        [1.0, 1.75, None, 0.5]
        """
        build = ewm.by_value(half_life)
        return self._combine("ewm_mean_by", build, as_expression(by), shown=[half_life])

    def _running(self, name: str, reverse: bool) -> Self:
        return self._combine(name, partial(running, name, reverse=bool(reverse)))

    def _ewm(
        self,
        name: str,
        rates: tuple[float | None, ...],
        adjust: bool,
        min_samples: int,
        ignore_nulls: bool,
        bias: bool = False,
    ) -> Self:
        alpha = ewm.alpha_of(name, *rates)
        fewest = non_negative(name, "min_samples", min_samples)
        weighting = Weighting(alpha, bool(adjust), fewest, bool(ignore_nulls), bool(bias))
        build = partial(windows.window_named, name, options=weighting)
        return self._combine(name, build, shown=[alpha])
