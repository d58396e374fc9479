"""Distributed planning: the plans that run on each partition, and those that merge the results."""
