"""The program and the kernels of a plan, without running it."""

from gpuframe import settings
from gpuframe.codegen import generate
from gpuframe.execution.query import Query
from planner.lowering import lower
from planner.physical.program import Pipeline


def prepare(plan):
    """The program that `collect` would run now."""
    query, _ = Query(plan).load()
    return query.prepared().program


def kernel_texts(plan, profile):
    """The kernels that a target of this profile would run, whichever target holds the data."""
    query, _ = Query(plan).load()
    program = lower(query.optimized(), profile, reproducible=settings.is_reproducible())
    pipelines = (stage for stage in program.stages if isinstance(stage, Pipeline))
    return [generate(pipeline, profile).text for pipeline in pipelines]
