"""Scans of files in the page cache, beside pyarrow."""
