"""The logical plan nodes of least squares."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from planner.ir.display import show, show_outputs
from planner.ir.expr import Expr, Named
from planner.ir.node import node
from planner.ir.plan import Binary, Extension, Plan, Unary
from planner.ir.types import Float64, Int64, Schema
from planner.optimizer.cardinality import estimate_distinct, estimate_rows
from planner.regression.abi import RESULT_COLUMNS
from planner.regression.model import Model


@node
class Regression(Unary, Extension):
    """A least-squares fit in each group: a row for each term, with the fit's stats on each."""

    order_sensitive = False

    model: Model
    variables: tuple[Expr, ...]
    """The regressors, the response and any weights, all Float64."""
    keys: Named = ()
    cluster: Expr | None = None

    def _schema(self) -> Schema:
        return {**{name: expr.dtype for name, expr in self.keys}, **RESULT_COLUMNS}

    @property
    def expressions(self) -> tuple[Expr, ...]:
        clusters = [self.cluster] if self.cluster else []
        return (*self.variables, *(expr for _, expr in self.keys), *clusters)

    def with_expressions(self, new: Mapping[Expr, Expr]) -> Plan:
        variables = tuple(new[x] for x in self.variables)
        keys = tuple((name, new[key]) for name, key in self.keys)
        return replace(
            self, variables=variables, keys=keys, cluster=self.cluster and new[self.cluster]
        )

    def estimate_rows(self) -> int:
        keys = [key for _, key in self.keys]
        return len(self.model.terms) * (round(estimate_distinct(self.input, keys)) if keys else 1)

    def describe(self) -> str:
        model = self.model
        response, *weights = self.variables[len(model.regressors) :]
        regressors = tuple(zip(model.regressors, self.variables, strict=False))
        words = [f"{show(response)} on {show_outputs(regressors)}"]
        words += ["without an intercept"] * (not model.intercept)
        words += [f"weighted by {show(each)}" for each in weights]
        words += [f"with ridge {model.ridge:g}"] * bool(model.ridge)
        words += [f"by {show_outputs(self.keys)}"] * bool(self.keys)
        words += [f"with {model.cov} errors"] * (model.cov != "classical")
        return " ".join([*words, f"on {show(self.cluster)}"] if self.cluster else words)

    def describe_partitioning(self) -> str:
        if self.model.cov == "classical":
            return "partial sums of each batch, merged, or hash partitioned if groups are many"
        return "hash partitioned, with a second pass for the errors of a large group"


@node
class PartialRegression(Regression):
    """Each group's normal equations, unsolved: a row for each of its `model.equation_words`."""

    def _schema(self) -> Schema:
        return {**{name: expr.dtype for name, expr in self.keys}, "word": Int64}


@node
class MergedFits(Binary, Extension):
    """The rows of a `Regression`, from the `PartialRegression` of each partition.

    `left` has their words, group by group. `right` has a row for each group: its `keys`, and the
    `end` of its words. For robust errors there is one group, and then the sums of its `ScoreSums`.
    """

    model: Model
    keys: tuple[str, ...]

    def _schema(self) -> Schema:
        return {**{name: self.right.schema[name] for name in self.keys}, **RESULT_COLUMNS}

    def estimate_rows(self) -> int:
        return len(self.model.terms) * round(estimate_rows(self.right))


@node
class ScoreSums(Binary, Extension):
    """One row of what some of a fit's rows, whole clusters of them, add to its sandwich estimator.

    `left` has their variables, and then any `cluster`. `right` has the fit's partial equations.
    """

    model: Model

    def _schema(self) -> Schema:
        return {f"score_sum{number}": Float64 for number in range(self.model.size)}

    def estimate_rows(self) -> int:
        return 1
