# These stubs let mypy follow `planner.physical.device.kernels` into each module.
from . import (
    aggregate,
    core,
    join,
    numeric,
    parquet,
    primitives,
    regression,
    scan,
    sort,
    string,
    temporal,
    udf,
    window,
)
