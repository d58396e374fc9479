"""gpuframe's kernels for CuPy, DLPack and NumPy arrays.

An array on the GPU gives a CuPy array, with no host copy. Any other gives a NumPy array.
"""
