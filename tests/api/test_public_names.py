"""A program written against one release keeps working, so `public_names.txt` only grows.

After adding a name or an optional argument: python -m tests.api.test_public_names
"""

import argparse
import inspect
import re
import typing
from pathlib import Path

import gpuframe as gf
from gpuframe import arrays, command_line
from gpuframe.api.io.readers import CsvOptions, FileOptions

PINNED = Path(__file__).with_name("public_names.txt")
MADE_BY_USERS = (gf.DataFrame, gf.LazyFrame, gf.Series, gf.config)


def reached_by_calls():
    """Objects that users get from a call or an attribute, though their classes are not exported."""
    x, frame = gf.col("x"), gf.DataFrame({"x": [1.5]})
    return {
        "Expr.str": x.str,
        "Expr.dt": x.dt,
        "Expr.list": x.list,
        "Expr.name": x.name,
        "DataFrame.plot": frame.plot,
        "Series.plot": frame["x"].plot,
        "group_by_dynamic()": gf.LazyFrame({"t": [1]}).group_by_dynamic("t", every="1i"),
        "when()": gf.when(x > 1),
        "ols()": gf.ols("y", "x"),
        "rolling_ols()": gf.rolling_ols("y", "x", 5),
    }


def arguments(function):
    """The signature without annotations, which a program cannot depend on."""
    signature = inspect.signature(function)
    bare = [
        each.replace(annotation=each.empty)
        for name, each in signature.parameters.items()
        if name != "self"
    ]
    return re.sub(r" at 0x\w+", "", str(inspect.Signature(bare)))


def members(label, owner):
    hooks = {"__getattr__"} if owner in MADE_BY_USERS else {"__getattr__", "__init__"}
    for name in dir(owner):
        member = inspect.getattr_static(owner, name)
        if inspect.isfunction(member) and member.__module__.startswith(("gpuframe", "planner")):
            is_protocol = name.endswith("__") and name not in hooks
            if not name.startswith("_") or is_protocol:
                yield f"{label}.{name}{arguments(member)}"
        elif not name.startswith("_"):
            yield f"{label}.{name}"


def exports(prefix, module):
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.isfunction(value):
            yield f"{prefix}{name}{arguments(value)}"
        elif not inspect.isclass(value):
            yield f"{prefix}{name}"
        elif issubclass(value, Exception):
            yield f"{name}: {', '.join(base.__name__ for base in value.__bases__)}"
        elif issubclass(value, gf.DataType | dict):
            yield f"{name}{arguments(value.__init__)}"
        else:
            yield from members(name, value)


def flags(label, parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, command in action.choices.items():
                yield from flags(f"{label} {name}", command)
        else:
            for flag in action.option_strings or [action.dest]:
                yield from (f"{label} {flag} {each}".strip() for each in action.choices or [""])


def environment_variables():
    for path in Path(gf.__file__).parent.rglob("*.py"):
        yield from re.findall(r'"(GPUFRAME_[A-Z_]+)"', path.read_text(encoding="utf-8"))


def public_names():
    names = {*exports("", gf), *exports("arrays.", arrays), *environment_variables()}
    names.update(flags("gpuframe", command_line._parser()))
    for label, value in reached_by_calls().items():
        names.update(members(label, type(value)))
    names.update(members("then()", type(gf.when(gf.col("x")).then(1))))
    names -= {line.replace("Expr.", "then().", 1) for line in names if line.startswith("Expr.")}
    for options in (FileOptions, CsvOptions):
        names.update(f"{options.__name__}: {name}" for name in typing.get_type_hints(options))
    return names


def test_public_names_and_signatures_are_the_pinned_ones():
    pinned, found = set(PINNED.read_text(encoding="utf-8").splitlines()), public_names()
    assert sorted(pinned - found) == [], "These are gone or changed, which can break programs."
    assert sorted(found - pinned) == [], "These are new. Pin them if they are meant to stay."


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in sorted(public_names())), encoding="utf-8")
