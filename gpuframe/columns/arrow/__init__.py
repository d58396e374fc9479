"""Importing columns from Arrow, and exporting them."""
