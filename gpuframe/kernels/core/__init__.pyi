from . import (
    bitmap,
    first_rows,
    grid,
    lists,
    movement,
    packed,
    sampling,
    search,
    statistics,
    storage,
    tiles,
)
