"""Compiling user-defined functions into device functions."""
