from . import bitmap, grid, lists, movement, packed, sampling, search, statistics, storage, tiles
