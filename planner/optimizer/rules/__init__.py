"""Rewrite rules. Each takes a plan node and returns its replacement, or None."""
