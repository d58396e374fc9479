"""gpuframe's kernels for CuPy, DLPack and NumPy arrays.

An array on the GPU gives a CuPy array, with no host copy. Any other gives a NumPy array.
"""

from gpuframe.arrays.linear_algebra import lstsq, pinv
from gpuframe.arrays.scans import accumulate, cumsum, findall
from gpuframe.arrays.scatter import scatter_add

__all__ = ["accumulate", "cumsum", "findall", "lstsq", "pinv", "scatter_add"]
