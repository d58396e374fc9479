"""Aggregate functions: one value for each group."""
