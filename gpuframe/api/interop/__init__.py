"""Conversions to and from Python's values and other libraries' objects."""
