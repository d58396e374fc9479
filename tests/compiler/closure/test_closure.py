"""The interpreter can run every built-in function, on every type, for both targets."""

from functools import cache

import pytest

import gpuframe as gf
from gpuframe.codegen import generate, generate_interpreted
from gpuframe.compiler import catalog
from gpuframe.compiler.interpreter.assembler import NotInterpretableError, assemble
from gpuframe.execution.query import Query
from gpuframe.execution.stages.generic import generic_functions
from gpuframe.targets import cpu, cuda, current_target
from planner.ir.expr import FunctionCall, walk
from planner.ir.function import FUNCTIONS
from planner.ir.plan import walk_plan
from planner.lowering import lower
from planner.lowering.strategies import forcing
from planner.physical.program import Pipeline
from planner.physical.steps import WrongGuess
from tests.compiler.closure import columns
from tests.compiler.closure.plans import FAMILIES, in_parts, plans_of
from tests.differential.shapes import FORCED
from tests.kernel_kinds import QUERIES, sample_frame

USERS_FUNCTIONS = ("udf", "accumulate", "recurrence")


class EveryGuess(frozenset):
    def __contains__(self, guess):
        return True


@cache
def refusal(text, frame_words):
    try:
        assemble(text, current_target().interpreter(build=True).instruction_set, frame_words)
    except NotInterpretableError as error:
        return str(error)
    return None


def gaps(plan, target, reproducible, wrong_guesses=frozenset()):
    """What would have to be compiled, in the first attempt and in the fallback from its guesses."""
    has_guesses = False
    for stage in lower(plan, target.PROFILE, wrong_guesses, reproducible=reproducible).stages:
        if isinstance(stage, Pipeline):
            source = generate_interpreted(stage, target.PROFILE, generate(stage, target.PROFILE))
            has_guesses |= any(isinstance(each, WrongGuess) for each in source.problems)
            if reason := refusal(source.text, target.FRAME_WORDS):
                yield f"{target.__name__}, {reproducible=}: {reason}: {stage.description}"
        else:
            launched = map(str, generic_functions(stage))
            yield from (path for path in launched if path not in catalog.generic_kernels())
    if has_guesses and not isinstance(wrong_guesses, EveryGuess):
        yield from gaps(plan, target, reproducible, EveryGuess())


def assert_closed(plans, modes):
    optimized = dict.fromkeys(Query(plan).load()[0].optimized() for plan in plans)
    found = [gap for plan in optimized for mode in modes for gap in gaps(plan, *mode)]
    assert not found, "\n".join(found)


# A mode is a target's module, and whether to be reproducible. Either pair has both of each.
each_pair_of_modes = pytest.mark.parametrize(
    "modes",
    [
        pytest.param([(cuda, False), (cpu, True)], id="cuda-cpu_reproducible"),
        pytest.param(
            [(cpu, False), (cuda, True)], id="cpu-cuda_reproducible", marks=pytest.mark.long
        ),
    ],
)


@each_pair_of_modes
@pytest.mark.parametrize("name", columns.COLUMNS)
@pytest.mark.parametrize("family", FAMILIES)
def test_every_call_is_interpretable(family, name, modes):
    if family is in_parts:  # A reproducible query never runs in parts.
        modes = [(target, False) for target, _ in modes]
    assert_closed(plans_of(family, name), modes)


@each_pair_of_modes
def test_every_strategy_is_interpretable(modes):
    rows = sample_frame()
    plans = [
        query(rows)._plan for name, query in QUERIES.items() if not name.startswith(USERS_FUNCTIONS)
    ]
    assert_closed(plans, modes)
    for _, strategies in FORCED:
        with forcing(strategies):
            assert_closed(plans, modes)


def test_a_very_wide_row_outgrows_only_a_gpus_frame():
    wide = gf.LazyFrame({f"c{number}": [0.5] for number in range(cuda.FRAME_WORDS + 1)})
    plan = Query(wide.select(gf.sum_horizontal(gf.all()))._plan).load()[0].optimized()
    assert not list(gaps(plan, cpu, False))
    (gap,) = gaps(plan, cuda, False)
    assert "a row needs" in gap


def test_every_registered_function_is_called():
    plans = (plan for f in FAMILIES for name in columns.COLUMNS for plan in plans_of(f, name))
    roots = {root for plan in plans for node in walk_plan(plan) for root in node.expressions}
    called = {each.function for each in walk(*roots) if isinstance(each, FunctionCall)}
    assert sorted(FUNCTIONS.keys() - called - set(USERS_FUNCTIONS)) == [], "Add a call to calls.py."
