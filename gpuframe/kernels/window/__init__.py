"""Partition boundaries, frames and mergeable window states."""
