"""Least squares as an extension of the planner. Importing it registers its functions and nodes."""

from planner.regression import functions, lowering  # noqa: F401
