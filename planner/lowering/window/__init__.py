"""Lowering of window expressions."""
