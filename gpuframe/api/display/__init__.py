"""Printing and plotting."""
