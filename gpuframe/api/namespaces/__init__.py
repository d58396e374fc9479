"""The `.dt`, `.list` and `.str` namespaces."""
