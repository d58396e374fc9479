"""Names for the columns that the planner adds, which record the user's columns behind them.

An error about such a column can then name the user's instead, even in a later fragment on another
machine. Like those of `repeated_names`, the marks are Unicode noncharacters.
"""

from __future__ import annotations

from collections.abc import Iterable

from planner.ir.expr import Aggregate, Expr, Named, Over, columns_read
from planner.ir.node import preorder
from planner.ir.plan import unused_name
from planner.repeated_names import real_name

_SEPARATOR, _END = "\ufdd2", "\ufdd3"
MAX_SOURCES = 4


def helper_name(stem: str, expr: Expr) -> str:
    """A name for a column that holds `expr`."""
    return _marked(stem, user_columns(expr))


def helper_columns(stem: str, exprs: Iterable[Expr], *taken: Iterable[str]) -> Named:
    """Each expression under a numbered name that is not in `taken`."""
    names = set().union(*taken)
    return tuple(
        (unused_name(helper_name(f"{stem}{number}", expr), names), expr)
        for number, expr in enumerate(exprs)
    )


def renamed_as(stem: str, name: str) -> str:
    """A second name for the column `name`."""
    return _marked(stem, _sources(name))


def stem_of(name: str) -> str:
    """The name as `explain` shows it, without its provenance marks."""
    return name.rpartition(_END)[2]


def is_helper(name: str) -> bool:
    return _END in name


def user_columns(expr: Expr) -> list[str]:
    """The first few of the user's columns that `expr` is computed from."""
    names = columns_read(part for part in preorder([expr], _value_args) if part.is_row_local)
    return sorted({source for name in names for source in _sources(name)})[:MAX_SOURCES]


def _value_args(expr: Expr) -> tuple[Expr, ...]:
    """The arguments that give `expr` its values, as opposed to its groups and their order."""
    if isinstance(expr, Aggregate):
        return expr.inputs
    if isinstance(expr, Over):
        return (expr.operand,)
    return () if expr.is_row_local else expr.args


def _marked(stem: str, sources: list[str]) -> str:
    return "".join(source + _SEPARATOR for source in sources) + _END + stem_of(stem)


def _sources(name: str) -> list[str]:
    return name.split(_SEPARATOR)[:-1] if is_helper(name) else [real_name(name)]
