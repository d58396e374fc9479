"""Arithmetic beyond the machine's own, and linear algebra."""
