"""Exponentially weighted windows, for Expr and Series alike."""

from __future__ import annotations

from datetime import timedelta
from functools import partial
from typing import Self

from gpuframe.api.expr.arguments import IntoExpr, as_expression
from gpuframe.api.expr.operators import Operators
from gpuframe.api.expr.unbound import combined
from planner.bind.checks import non_negative
from planner.bind.expressions import ewm
from planner.functions.windows.ewm import Weighting


class ExponentiallyWeighted(Operators):
    __slots__ = ()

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
        build = partial(ewm.by_value, ewm.half_life_span(half_life))
        inputs = self._unbound, as_expression(by)
        return self._from_unbound(combined("ewm_mean_by", build, inputs, half_life))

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
        build = partial(ewm.by_rows, name, weighting)
        return self._from_unbound(combined(name, build, (self._unbound,), alpha))
