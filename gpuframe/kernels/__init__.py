"""Device functions and generic kernels, written once for both targets.

This package is never imported under its own name. `compiler/binding.py` imports it once
for each target, with `.primitives` bound to that target's; `primitives.pyi` is the interface.
A kernel's parameter is a pointer, a number, or a `NamedTuple` of those, launched field by field.

Numba widens silently (int32 + int32 is int64, int64 + uint64 is float64), so cast where it matters.
Every lane must reach every `ballot`, `shuffle` and `sync`, and no loop may run without a bound.
"""
