"""Accumulators, and the statistics that are read from them."""
