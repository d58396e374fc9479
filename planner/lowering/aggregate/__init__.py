"""Lowering of group-bys."""
