"""Reductions over an expanding frame, decomposed into scans that carry across partitions."""

from __future__ import annotations

import math
from dataclasses import dataclass

from planner.functions.aggregates.sums import MeanOptions, narrowed
from planner.functions.literals import literal
from planner.functions.registry import call
from planner.functions.scalar.casts import cast
from planner.functions.scalar.logic import case
from planner.functions.scaling import finite_mean
from planner.functions.windows.cumulatives import cumulative, running_count, running_total
from planner.functions.windows.ewm_decomposition import merged_state, spread, unscaled
from planner.functions.windows.range_frames import Offset
from planner.functions.windows.ranking import at_peer_end
from planner.functions.windows.registry import window_call
from planner.ir.expr import Expr, WindowCall
from planner.ir.types import Float, Float64, Int64, String
from planner.physical.device import kernels


@dataclass(frozen=True)
class Expanding:
    """A frame from the start to `back` rows before this one, or if `reverse` its mirror image."""

    node: WindowCall
    x: Expr
    reverse: bool
    back: int

    @classmethod
    def of(cls, node: WindowCall) -> Expanding | None:
        frame = node.options.frame
        reverse = frame.end is None
        edge: Offset | None = frame.start if reverse else frame.end
        if edge is None or not (reverse or frame.start is None):
            return None
        back = -int(edge.amount)
        if (edge != Offset(0)) if frame.order else (back > 0 if reverse else back < 0):
            return None
        return cls(node, node.args[0], reverse, back)

    def count(self) -> Expr:
        count = self._at_edge(running_count(self.x, self.reverse))
        return call("coalesce", count, literal(0, Int64))

    def sum(self) -> Expr:
        total = self._at_edge(self._filled(running_total(self.x, self.reverse)))
        total = call("coalesce", total, literal(0, total.dtype))
        return self._if_enough(narrowed(total, self.node.dtype), at_least=0)

    def mean(self) -> Expr:
        def mean_of(value: Expr) -> Expr:
            total = self._filled(running_total(value, self.reverse))
            options = MeanOptions(self.x.dtype, self.node.dtype)
            return call(
                "mean_of_total", total, running_count(self.x, self.reverse), options=options
            )

        return self._if_enough(self._at_edge(finite_mean(mean_of, self.x)))

    def extreme(self, *, is_largest: bool, nan_wins: bool) -> Expr | None:
        if (x := self.x).dtype == String:
            return None
        name = "cum_max" if is_largest else "cum_min"
        extreme = self._filled(cumulative(name, x, reverse=self.reverse))
        if nan_wins and isinstance(x.dtype, Float):
            has_nan = self._filled(cumulative("cum_max", call("is_nan", x), reverse=self.reverse))
            extreme = case([(has_nan, literal(math.nan, x.dtype))], extreme)
        return self._if_enough(self._at_edge(extreme))

    def variance(self, *, as_deviation: bool = False) -> Expr | None:
        if self.reverse:
            return None
        value, ddof = cast(self.x, Float64), self.node.options.reduction.ddof
        distance = call("sub", value, value)
        terms = literal(1.0, Float64), value, distance, distance, literal(0.0, Float64)
        count, _, total, squares, unit = merged_state(
            kernels.window.merge_states.scaled_moments, terms, (0.0,) * 5
        )
        freedom = call("sub", count, literal(float(ddof)))
        variance = call("truediv", spread(count, total, squares), freedom)
        result = cast(unscaled(variance, unit, as_deviation=as_deviation), self.node.dtype)
        return self._if_enough(self._at_edge(result), at_least=ddof + 1)

    def _filled(self, scan: Expr) -> Expr:
        """A scan is null where its input is, but the frame still has the earlier rows."""
        return window_call("backward_fill" if self.reverse else "forward_fill", scan)

    def _at_edge(self, scan: Expr) -> Expr:
        if self.node.options.frame.order:
            return at_peer_end(scan, self.node.args[-1], last=not self.reverse)
        return window_call("shift", scan, options=(self.back,)) if self.back else scan

    def _if_enough(self, value: Expr, at_least: int = 1) -> Expr:
        options = self.node.options
        valid = call("ge", self.count(), literal(max(options.min_samples, at_least), Int64))
        if options.needs_order_value:
            valid = call("and", valid, call("is_not_null", self.node.args[-1]))
        return case([(valid, value)], None)
