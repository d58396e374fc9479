"""The step and the stages of least squares. `gpuframe.regression` registers what runs them."""

from __future__ import annotations

from dataclasses import dataclass

from planner.physical.device import DeviceFunction, kernels
from planner.physical.program import ExtensionStage
from planner.physical.steps import ExtensionStep
from planner.physical.values import BufferRef, RuntimeSize, Value
from planner.regression.model import Model

STRIPES = 528
"""Divides evenly among one, two or four blocks on each of an H100's 132 processors."""


@dataclass(frozen=True)
class Moments(ExtensionStep):
    """Add the row to the normal equations. The `variables` are float64, the response last."""

    model: Model
    equations: Value
    variables: tuple[Value, ...]
    finds_origin: bool
    """Whether to measure from one of the rows, and not from the origins in `equations`."""
    precise: bool
    """Whether to sum in double-double."""
    stripes: Value | None = None
    """Partial equations for each of `STRIPES`, which take the sums instead. Tiles go to them
    round-robin, whichever block runs them, so such a pipeline can have no scan."""


@dataclass(frozen=True)
class Solve(ExtensionStage):
    """Solve the normal equations in `table`, which `Moments` steps have filled.

    The table's last word is then one if it needs a second pass, and has no results yet.
    """

    description = "solve for the coefficients"

    results: tuple[BufferRef, ...]
    """The columns of a `Regression`, but for its keys."""
    model: Model
    table: BufferRef
    unsolved: RuntimeSize | None = None
    """That word, if this is the solve that follows the second pass."""

    def likely_kernels(self) -> tuple[DeviceFunction, ...]:
        return (kernels.regression.solve.solve,)


@dataclass(frozen=True)
class FitGroups(ExtensionStage):
    """Fit each group. `order` ends with the fitted rows, group by group and cluster by cluster."""

    description = "gather, sum and solve each group"

    results: tuple[BufferRef, ...]
    """As in `Solve`, or one float64 column of the estimates, with NaN for null.
    One int64 column gets the normal equations, unsolved."""
    model: Model
    variables: tuple[BufferRef, ...]
    """The float64 regressors, response and any weights."""
    clusters: BufferRef | None
    order: BufferRef
    ends: BufferRef
    """For each group, how many rows are fitted in it and the groups before it."""
    dropped: BufferRef
    partials: BufferRef | None
    """The partial equations of a fit that these rows belong to. `results` are then `ScoreSums`."""
    reproducible: bool

    def likely_kernels(self) -> tuple[DeviceFunction, ...]:
        groups, ordered = kernels.regression.groups, kernels.regression.reproducible_moments
        return groups.begin, ordered.sum_chunks if self.reproducible else groups.sum_moments


@dataclass(frozen=True)
class MergeFits(ExtensionStage):
    """Merge each group's partial equations, whose words end at its `ends`, and solve them."""

    description = "merge and solve partial normal equations"

    results: tuple[BufferRef, ...]
    model: Model
    partials: BufferRef
    ends: BufferRef
    score_sums: tuple[BufferRef, ...]


@dataclass(frozen=True)
class FitWindows(ExtensionStage):
    """Fit the rows from each row's start to itself. `estimates` are as in `FitGroups`."""

    description = "sum and solve each window"

    estimates: BufferRef
    model: Model
    variables: tuple[BufferRef, ...]
    """The float64 constant, regressors and response, all zero at a row that is not fitted."""
    starts: BufferRef
    min_samples: int
