"""Lowering of joins."""
