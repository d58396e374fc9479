"""DuckDB's functions that make or search text."""

from __future__ import annotations

from sqlglot import exp

from planner.functions import call, case, literal
from planner.ir.expr import Expr
from planner.ir.types import List, String
from planner.sql.bind.casts import converted
from planner.sql.bind.dispatch import bind, bind_operands, binds
from planner.sql.bind.scope import Scope
from planner.sql.functions.aggregates import AGGREGATES, SqlAggregateContext
from planner.sql.functions.signatures import SCALARS, Builder, constant
from planner.sql.parse.errors import BindError

_ZERO, _ONE, _EMPTY = literal(0), literal(1), literal("")
_COMMA = literal(",")
_SPACES = literal(" \xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B))))


def as_strings(*values: Expr) -> list[Expr]:
    return [converted(value, String, strict=True) for value in values]


def _trimming(start: bool, end: bool) -> Builder:
    return lambda text, characters=_SPACES: call("strip", text, characters, options=(start, end))


def _padding(at_start: bool) -> Builder:
    def build(text: Expr, width: Expr, fill: Expr) -> Expr:
        """A longer text is cut to the width."""
        cut = call("str_slice", text, _ZERO, call("clip", width, _ZERO, literal(None)))
        return call("pad", cut, width, fill, options=(at_start,))

    return build


SCALARS.update(
    trim=_trimming(True, True),
    ltrim=_trimming(True, False),
    rtrim=_trimming(False, True),
    lpad=_padding(True),
    rpad=_padding(False),
    concat=lambda first, *rest: call("concat_present", _EMPTY, *as_strings(first, *rest)),
    concat_ws=lambda between, first, *rest: call(
        "concat_present", *as_strings(between, first, *rest)
    ),
)


@SCALARS.define("replace")
def _replace(text: Expr, old: Expr, new: Expr) -> Expr:
    """The empty text is found nowhere."""
    is_empty = call("and", call("eq", old, _EMPTY), call("is_not_null", new))
    return case([(is_empty, text)], call("replace_text", text, old, new, options=(None,)))


@SCALARS.define("strpos", "instr")
def _position(text: Expr, part: Expr) -> Expr:
    found = call("add", call("len_chars", call("before_text", text, part)), _ONE)
    return case([(call("not", call("contains", text, part)), _ZERO)], found)


@SCALARS.define("split_part")
def _split_part(text: Expr, separator: Expr, number: Expr) -> Expr:
    """`number` counts from 1, or back from the end. A missing field is empty."""
    pieces = call("split", text, separator)
    known = call("is_not_null", call("add", call("list_len", pieces), number))
    return case([(known, call("coalesce", _item(pieces, number), _EMPTY))], None)


def _item(items: Expr, number: Expr) -> Expr:
    back, forward = call("lt", number, _ZERO), call("gt", number, _ZERO)
    index = case([(back, number), (forward, call("sub", number, _ONE))], None)
    return call("list_get", items, index, options=(True,))


@binds(exp.Bracket, parts="expressions source_offset")
def _indexed(node: exp.Bracket, scope: Scope) -> Expr:
    items, numbers = bind(node.this, scope), node.expressions
    if not isinstance(items.dtype, List) or len(numbers) != 1 or isinstance(numbers[0], exp.Slice):
        raise BindError("[] takes one item of a list. For a part of a text, use substring().")
    return _item(items, bind(numbers[0], scope))


def _pattern(pattern: Expr, options: Expr, allowed: str = "is") -> str:
    """The pattern with its flags inlined."""
    text, flags = str(constant(pattern, "The pattern")), str(constant(options, "The options"))
    if unknown := set(flags) - set(allowed):
        raise BindError(f"The option {min(unknown)!r} is not supported. These are: {allowed}.")
    inline = "".join(flag for flag in "is" if flag in flags)
    return f"(?{inline}){text}" if inline else text


@SCALARS.define("regexp_matches")
def _regexp_matches(text: Expr, pattern: Expr, options: Expr = _EMPTY) -> Expr:
    return call("regex_contains", text, options=(_pattern(pattern, options),))


@SCALARS.define("regexp_full_match")
def _regexp_full_match(text: Expr, pattern: Expr, options: Expr = _EMPTY) -> Expr:
    return call("regex_contains", text, options=(rf"\A(?:{_pattern(pattern, options)})\z",))


@SCALARS.define("regexp_extract")
def _regexp_extract(text: Expr, pattern: Expr, group: Expr = _ZERO, options: Expr = _EMPTY) -> Expr:
    """No match gives the empty text."""
    if not isinstance(index := constant(group, "The group"), int):
        raise BindError("The group must be a whole number.")
    found = call("regex_extract", text, options=(_pattern(pattern, options), index))
    return case([(call("is_not_null", text), call("coalesce", found, _EMPTY))], None)


@SCALARS.define("regexp_replace")
def _regexp_replace(text: Expr, pattern: Expr, new: Expr, options: Expr = _EMPTY) -> Expr:
    regex, flags = _pattern(pattern, options, "gis"), str(constant(options, "The options"))
    replacement = str(constant(new, "The replacement"))
    return call("regex_replace", text, options=(regex, replacement, "g" in flags))


@binds(exp.DPipe, parts="expression safe")
def _concatenation(node: exp.DPipe, scope: Scope) -> Expr:
    return call("concat", *as_strings(*bind_operands(node, scope)))


@AGGREGATES.define("string_agg", "group_concat", "listagg")
def _string_agg(ctx: SqlAggregateContext, value: Expr, separator: Expr = _COMMA) -> Expr:
    between = literal(str(constant(separator, "The separator")))
    joined = call("list_join", ctx.reduce("implode", *as_strings(value)), between, options=(True,))
    return ctx.unless_empty(value, joined)
