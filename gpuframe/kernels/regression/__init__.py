"""Least squares: summing moments and solving the normal equations."""
