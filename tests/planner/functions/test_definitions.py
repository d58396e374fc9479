"""A function's facts are on its definition, so no other code asks for its name."""

import ast
from pathlib import Path

import pytest

import planner.functions
from planner.functions.aggregates.registry import AggregateFunction
from planner.functions.registry import Definition
from planner.functions.windows.registry import WindowFunction
from planner.ir.function import FUNCTIONS
from planner.ir.predicates import Op
from planner.sql.functions.aggregates import AGGREGATES
from planner.sql.functions.scalars import SCALARS

ROOT = Path(planner.__file__).parents[1]
MAY_READ_NAMES = ("planner/ir/function.py", "planner/ir/predicates.py")


def is_name(node):
    return isinstance(node, ast.Attribute) and node.attr == "function"


def is_operator(node):
    if isinstance(node, ast.MatchOr):
        return all(map(is_operator, node.patterns))
    if isinstance(node, ast.MatchAs):
        return node.pattern is not None and is_operator(node.pattern)
    return ast.unparse(node).startswith("Op.")


def is_name_test(node):
    match node:
        case ast.Compare(left=left, comparators=[right]):
            return (is_name(left) and not is_operator(right)) or is_name(right)
        case ast.MatchClass(kwd_attrs=names, kwd_patterns=patterns) if "function" in names:
            return not is_operator(patterns[names.index("function")])
        case ast.Match(subject=ast.Tuple(elts=subjects)):
            return any(map(is_name, subjects))
        case ast.Match(subject=subject) | ast.Subscript(slice=subject):
            return is_name(subject)
        case ast.Call(func=ast.Attribute(attr="get"), args=[key, *_]):
            return is_name(key)
        case ast.Attribute(value=value, attr="startswith" | "endswith"):
            return is_name(value)
    return False


def name_tests(source):
    return [node.lineno for node in ast.walk(ast.parse(source)) if is_name_test(node)]


def test_no_code_tests_a_functions_name():
    found = [
        f"{path.relative_to(ROOT)}:{line}"
        for package in ("planner", "gpuframe")
        for path in (ROOT / package).rglob("*.py")
        if path.relative_to(ROOT).as_posix() not in MAY_READ_NAMES
        for line in name_tests(path.read_text(encoding="utf-8"))
    ]
    assert not found, "Read a fact of the definition, or compare with `predicates.Op`."


@pytest.mark.parametrize(
    "source",
    [
        "x.function == 'sum'",
        "x.function not in NAMES",
        "TABLE[x.function]",
        "TABLE.get(x.function, 0)",
        "x.function.startswith('cum_')",
        "match x.function, x.args:\n case _: pass",
        "match x:\n case Call(function=Op.AND | 'sum'): pass",
        "match x:\n case Call(function=name): pass",
    ],
)
def test_the_scan_finds(source):
    assert name_tests(source)


def test_operators_are_registered():
    assert {name for key, name in vars(Op).items() if key.isupper()} <= FUNCTIONS.keys()


def test_facts_name_registered_functions():
    for function in FUNCTIONS.values():
        if isinstance(function, AggregateFunction):
            assert isinstance(FUNCTIONS[function.rollup or "sum"], AggregateFunction)
            assert isinstance(FUNCTIONS[f"rolling_{function.rolling or 'sum'}"], WindowFunction)


def test_an_aggregate_that_reads_row_order_says_so():
    for function in FUNCTIONS.values():
        if isinstance(function, AggregateFunction) and hasattr(function, "lower"):
            reads_order = {"at_end", "in_row_order"} & set(function.lower.__code__.co_names)
            assert bool(reads_order) == bool(function.with_order), function.name


def test_sql_finds_each_definition_under_its_names():
    for function in FUNCTIONS.values():
        assert isinstance(function, Definition)
        table = AGGREGATES if isinstance(function, AggregateFunction) else SCALARS
        for name in function.sql:
            assert table[name].args == (function,), f"{name} is defined again in planner/sql"
