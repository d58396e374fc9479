"""Least squares, as a client of the planner: its nodes, binding, lowering and partial forms."""
