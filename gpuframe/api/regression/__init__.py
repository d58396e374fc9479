"""Least-squares fits, of frames and as expressions."""
