"""The optimizer: small rewrites of a logical plan, in one ordered list."""

from __future__ import annotations

from planner.ir.plan import Filter, GroupBy, Join, Plan, Project, Slice, Sort
from planner.optimizer.driver import Rule, apply_rules, at_each
from planner.optimizer.joins.keys import extract_fallible_key
from planner.optimizer.joins.order import choose_build_side, order_joins
from planner.optimizer.rules.common_subplans import spool_common_scans, spool_common_subplans
from planner.optimizer.rules.constant_folding import fold_constants
from planner.optimizer.rules.disjunctions import derive_filters_from_disjunctions
from planner.optimizer.rules.eager_aggregation import aggregate_before_left_join
from planner.optimizer.rules.filter_order import order_filter_terms
from planner.optimizer.rules.filter_pushdown import push_down_filters
from planner.optimizer.rules.inequality_exists import semi_join_on_min_max
from planner.optimizer.rules.limit_pushdown import push_down_slice
from planner.optimizer.rules.projection_merging import merge_projections
from planner.optimizer.rules.projection_pushdown import drop_unused_columns
from planner.optimizer.rules.row_order import relax_row_order
from planner.optimizer.rules.semi_join_reduction import push_down_semi_join, reduce_by_semi_join

__all__ = ["optimize", "prune_columns", "simplify"]

_PRUNING = (Rule(spool_common_subplans), Rule(drop_unused_columns))

_WITHOUT_STATISTICS = (
    Rule(spool_common_subplans),
    at_each(Plan, fold_constants),
    at_each(Slice, push_down_slice),
    Rule(relax_row_order, concerns=(Join, GroupBy, Sort)),
    Rule(push_down_filters, concerns=(Filter, Join)),
    at_each(Join, derive_filters_from_disjunctions),
    # Again, for the derived filters, and for transitive predicates from what reached the scans.
    Rule(push_down_filters, concerns=Join),
    Rule(drop_unused_columns),
    at_each(Project, merge_projections),
)

RULES = (
    *_WITHOUT_STATISTICS,
    at_each(GroupBy, aggregate_before_left_join),
    at_each(Join, semi_join_on_min_max),
    Rule(order_joins, concerns=Join),
    at_each(Join, extract_fallible_key),
    at_each(Join, choose_build_side),
    at_each(Join, push_down_semi_join),
    at_each(Join, reduce_by_semi_join),
    Rule(spool_common_scans),
    Rule(relax_row_order, concerns=Join),
    Rule(drop_unused_columns, concerns=Join),
    at_each(Project, merge_projections),
    at_each(Filter, order_filter_terms),
)


def optimize(plan: Plan) -> Plan:
    """A plan with the same result that should run faster. Every source must be stored."""
    return apply_rules(plan, RULES)


def simplify(plan: Plan) -> Plan:
    """The rules of `optimize` that need no statistics. The sources need not be stored."""
    return apply_rules(plan, _WITHOUT_STATISTICS)


def prune_columns(plan: Plan) -> Plan:
    """A plan whose scans read only the columns that it needs. Its sources need not be stored."""
    return apply_rules(plan, _PRUNING)
