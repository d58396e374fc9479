"""Launching the kernels of least-squares fits."""
