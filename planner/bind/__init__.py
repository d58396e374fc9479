"""Constructors that check what a user wrote, and turn resolved expressions into plans."""
