import io

import numpy as np
import polars as pl

ROWS = 60_000
_random = np.random.default_rng(0)
WIDE = pl.DataFrame(
    {"id": np.arange(ROWS)} | {name: _random.integers(0, 2**40, ROWS) for name in "abc"}
)


def saved(frame, kind="parquet", **options):
    getattr(frame, f"write_{kind}")(file := io.BytesIO(), **options)
    return file.getvalue()


def everything_said(error):
    """The text of an error and of its whole chain, even where a traceback would not show it."""
    if error is None:
        return ""
    chained = {error.__cause__, error.__context__}
    return f"{error!r} {error}" + "".join(map(everything_said, chained))
