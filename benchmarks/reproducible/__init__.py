"""Floats with `reproducible=True`, beside the same queries without it."""
