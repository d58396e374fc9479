"""The layouts that the readers of files share with their kernels."""
