from . import (
    accumulate,
    fixed_point,
    histogram,
    moments,
    quantile,
    reproducible_limbs,
    reproducible_scatter,
    scatter,
    warp_aggregate,
)
