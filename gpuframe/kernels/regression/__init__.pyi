from . import (
    groups,
    merging,
    moments,
    null_space,
    reproducible_moments,
    reproducible_scores,
    results,
    robust,
    rolling,
    solve,
    sweep,
    system,
)
