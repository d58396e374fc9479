"""Benchmarks and the demo. Run `python -m benchmarks --help` in a clone."""
