"""What the shapes force is what runs, although the same query has been planned before."""

import pytest

import gpuframe as gf
from planner.lowering.strategies import Forced, forcing
from planner.physical.steps import Tier
from tests.execution.tables import pipelines_of


@pytest.mark.parametrize(
    ("query", "strategies", "phrase"),
    [
        ("SELECT near, count(*) FROM t GROUP BY 1", Forced(dense_limit=0), "a hash table"),
        ("SELECT far, count(*) FROM t GROUP BY 1", Forced(dense_limit=1 << 19), "direct slots"),
        ("SELECT sum(near) FROM t", Forced(fastest_tier=Tier.THREAD), Tier.THREAD.value),
        ("SELECT sum(near) FROM t", Forced(fastest_tier=Tier.BLOCK), Tier.BLOCK.value),
        ("SELECT sum(near) FROM t", Forced(fastest_tier=Tier.GLOBAL), Tier.GLOBAL.value),
        ("FROM t JOIN t u USING (near)", Forced(dense_limit=0), "a hash table"),
        ("FROM t JOIN t u USING (near)", Forced(unique_keys=True), "index unique keys"),
        ("FROM t JOIN t u USING (far)", Forced(unique_keys=False), "the join's pairs"),
    ],
)
def test_a_forced_strategy_is_planned_only_while_it_is_forced(query, strategies, phrase):
    table = gf.DataFrame({"near": [0, 1] * 20, "far": list(range(0, 400_000, 10_000))})
    frame = gf.sql(query, t=table)

    def is_planned():
        return any(phrase in part for each in pipelines_of(frame) for part in each.description)

    assert not is_planned()
    with forcing(strategies):
        assert is_planned()
    assert not is_planned()
