"""Tiles, grids, bitmaps, searches and column copies, which every other family builds on."""
