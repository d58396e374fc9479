"""References to device functions."""

import ast
import math
import pickle
import re
from typing import get_args

from planner.physical import abi
from planner.physical.device import kernels, specialized, spelling
from planner.physical.steps import MergeOp
from tests.kernel_kinds import KERNELS

ROOT = KERNELS.parents[1]


def names_in(module):
    """What a module of the kernels defines or imports at its top level."""
    (path,) = KERNELS.glob(module.replace(".", "/") + ".py*")
    names = set()
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.FunctionDef):
            names.add(node.name)
        elif isinstance(node, ast.ImportFrom) and node.module == "math":
            names |= set(dir(math))
        elif isinstance(node, ast.ImportFrom):
            names |= {each.name for each in node.names}
        elif isinstance(node, ast.Assign):
            names |= {each.id for each in ast.walk(node.targets[0]) if isinstance(each, ast.Name)}
    return names


def references_in(text):
    """Each (module, name), whether written in full or through a module's alias."""
    yield from re.findall(r"(?<![.\w])kernels\.(primitives|\w+\.\w+)\.(\w+)", text)
    for alias, module in re.findall(r"(?m)^(\w+) = kernels\.(\w+\.\w+)$", text):
        yield from ((module, name) for name in re.findall(rf"(?<![.\w]){alias}\.(\w+)", text))


def test_every_reference_in_the_source_resolves():
    paths = [*ROOT.glob("planner/**/*.py"), *ROOT.glob("gpuframe/**/*.py")]
    found = {each for path in paths for each in references_in(path.read_text())}
    assert len(found) > 200
    assert [(module, name) for module, name in found if name not in names_in(module)] == []


def test_every_merge_operation_has_a_code_of_its_own():
    names = get_args(MergeOp)
    assert len({getattr(abi, name) for name in names}) == len(names)


def test_a_reference_is_the_same_object_after_pickling():
    for function in kernels.join.hash_table.insert, specialized(kernels.udf.calls.recurrence, 1):
        assert pickle.loads(pickle.dumps(function)) is function


def test_a_factory_is_imported_by_name_and_called_with_its_constants():
    function = specialized(kernels.udf.calls.recurrence, "'a.b'", 1.5)
    assert spelling(function) == ("udf.calls", "recurrence", "recurrence('a.b', 1.5)")
