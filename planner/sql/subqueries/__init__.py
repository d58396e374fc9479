"""Subquery unnesting: every subquery becomes a join."""
