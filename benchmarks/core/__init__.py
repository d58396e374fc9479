"""The core operations, beside the best that CUB or an array library does."""
