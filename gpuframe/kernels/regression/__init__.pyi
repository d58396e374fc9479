from . import (
    groups,
    merging,
    moments,
    normal_equations,
    null_space,
    reproducible_moments,
    reproducible_scores,
    results,
    robust,
    rolling,
    solve,
    sweep,
)
