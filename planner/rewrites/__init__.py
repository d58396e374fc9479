"""Rewrites that lowering and distributed planning both need, whether or not the optimizer ran."""
