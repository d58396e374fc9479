"""The row code that only plans in parts use compiles for an H100."""

import gpuframe as gf
from gpuframe.targets.cuda import PROFILE
from planner.distributed.aggregates import in_mergeable_terms, two_phases
from planner.distributed.rows import hash_partitioned
from planner.distributed.windows import simplified
from planner.functions import cast
from planner.ir.plan import GroupBy, walk_plan
from planner.optimizer.editing import with_expressions
from tests.compiler import test_cuda_compile
from tests.execution.partitioned.support import events
from tests.programs import kernel_texts

pytestmark = test_cuda_compile.pytestmark
TABLE, compiles = events(3000), test_cuda_compile.compiles


def test_what_only_parts_use_compiles_for_a_gpu():
    rows = gf.from_arrow(TABLE).lazy()
    n, x, y = map(gf.col, ("n", "x", "y"))
    grouped = rows.group_by("few").agg(x.skew(), gf.corr(y, x), n.product(), m=n.mean())._plan
    partial, merge = two_phases(grouped)
    keys = [rows._plan.column(name) for name in ("name", "x", "n")]
    ewm = rows.select(x.ewm_std(alpha=0.1))._plan
    median = rows.select(x.median())._plan
    plans = [
        merge(partial(grouped.input)),
        hash_partitioned(rows._plan, [*keys, cast(keys[-1], gf.Decimal())], 0),
        with_expressions(ewm, simplified),
        in_mergeable_terms(next(each for each in walk_plan(median) if isinstance(each, GroupBy))),
    ]
    assert all(compiles(text) for plan in plans for text in kernel_texts(plan, PROFILE))
