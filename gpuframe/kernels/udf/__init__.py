"""Calling user-defined functions, with Python's arithmetic."""
