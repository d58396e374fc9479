from . import accumulate, fixed_point, histogram, moments, quantile, scatter, warp_aggregate
