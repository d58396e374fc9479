from . import (
    bitmap,
    diagnosis,
    grid,
    lists,
    membership,
    movement,
    packed,
    sampling,
    statistics,
    tiles,
)
