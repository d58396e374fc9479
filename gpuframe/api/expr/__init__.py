"""Expr, and the functions that start an expression."""
