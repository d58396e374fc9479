"""Runs a plan on lists of rows, to show that a rewrite keeps its meaning.

It is as unkind as a plan allows: rows whose order is unspecified come reversed, and a key is
computed for every row of its side.
"""

from functools import cache

from planner.functions.registry import ScalarFunction
from planner.ir.expr import Aggregate, Case, Column, Literal, RowIndex, WindowCall
from planner.ir.plan import Concat, Filter, GroupBy, Join, Project, Rows, Scan, Slice, Sort, Spool
from planner.ir.predicates import conjuncts


class RepeatedKeyError(Exception):
    pass


def interpret(root, data):
    """`data` maps each source to its rows, which are dicts."""

    @cache
    def run(plan):
        if isinstance(plan, Scan):
            return [{name: row[name] for name in plan.columns} for row in data[plan.source]]
        return _apply(plan, *map(run, plan.inputs))

    return [tuple(row[name] for name in root.schema) for row in run(root)]


def _apply(plan, rows=(), *others):
    match plan:
        case Rows():
            return [{}] * plan.count
        case Spool():
            return rows
        case Project():
            return [{n: _value(e, rows, i) for n, e in plan.outputs} for i in range(len(rows))]
        case Filter():
            return [row for i, row in enumerate(rows) if _passes(plan.predicate, rows, i)]
        case Concat():
            return [row for part in (rows, *others) for row in part]
        case Slice():
            return rows[plan.offset :][: plan.length]
        case Sort():
            keys = _keys(plan.expressions, rows)
            order = sorted(range(len(rows)), key=lambda i: [(k is not None, k) for k in keys[i]])
            return [rows[i] for i in order][: plan.limit]
        case GroupBy():
            return _grouped(plan, rows)
        case Join():
            return _joined(plan, rows, *others)
    raise NotImplementedError(plan)


def _grouped(plan, rows):
    groups = {} if plan.keys else {(): []}
    for key, row in zip(_keys([key for _, key in plan.keys], rows), rows, strict=True):
        groups.setdefault(key, []).append(row)
    result = [
        dict(zip(dict(plan.keys), key, strict=True))
        | {name: _value(expr, members, None) for name, expr in plan.aggregates}
        for key, members in groups.items()
    ]
    return result if plan.maintain_order else result[::-1]


def _joined(plan, left, right):
    left_keys, right_keys = _keys(plan.left_keys, left), _keys(plan.right_keys, right)
    if plan.right_repeats_error and len(set(right_keys)) < len(right):
        raise RepeatedKeyError
    result, unmatched = [], dict(enumerate(right))
    for row, key in zip(left, left_keys, strict=True):
        matches = [
            index
            for index, other in enumerate(right_keys)
            if key == other
            and (plan.nulls_equal or None not in key)
            and _passes(plan.condition, [row | right[index]], 0)
        ]
        if plan.how in ("semi", "anti"):
            result += [row] if bool(matches) == (plan.how == "semi") else []
            continue
        for index in matches:
            result.append(row | right[index])
            unmatched.pop(index, None)
        if not matches and plan.how in ("left", "full"):
            result.append(row | dict.fromkeys(plan.right.schema))
    if plan.how in ("right", "full"):
        result += [dict.fromkeys(plan.left.schema) | row for row in unmatched.values()]
    return result if plan.ordered else result[::-1]


def _keys(exprs, rows):
    return [tuple(_value(expr, rows, index) for expr in exprs) for index in range(len(rows))]


def _passes(predicate, rows, index):
    return all(_value(term, rows, index) for term in conjuncts(predicate))


def _value(expr, rows, index):
    match expr:
        case Column():
            return rows[index][expr.name]
        case Literal():
            return expr.value
        case RowIndex():
            return index
        case WindowCall(function="cum_sum", args=(operand,)):
            return sum(_value(operand, rows, i) or 0 for i in range(index + 1))
        case Aggregate():
            return _aggregated(expr, rows)
        case Case():
            taken = (value for test, value in expr.branches if _value(test, rows, index))
            return _value(next(taken, expr.otherwise), rows, index)
    values = [_value(expr.args[0], rows, index)]
    if (expr.function, values[0]) in (("and", False), ("or", True)):
        return values[0]
    values += [_value(arg, rows, index) for arg in expr.args[1:]]
    function = ScalarFunction.of(expr)
    return None if function.propagates_nulls and None in values else function.fold(expr, *values)


def _aggregated(expr, rows):
    kept = [index for index in range(len(rows)) if _passes(expr.where, rows, index)]
    if expr.function == "len":
        return len(kept)
    values = [_value(expr.inputs[0], rows, index) for index in kept]
    present = [value for value in values if value is not None]
    return {
        "first": next(iter(values), None),
        "count": len(present),
        "sum": sum(present),
        "min": min(present, default=None),
        "max": max(present, default=None),
    }[expr.function]
