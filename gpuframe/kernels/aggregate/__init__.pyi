from . import (
    accumulate,
    fixed_point,
    histogram,
    moments,
    quantile,
    reproducible_scatter,
    scatter,
    warp_aggregate,
)
