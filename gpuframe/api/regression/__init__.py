"""Least-squares fits, of frames and as expressions."""

import gpuframe.regression  # noqa: F401
