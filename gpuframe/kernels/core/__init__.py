"""Tiles, grids, bitmaps and column copies, which every other family builds on."""
