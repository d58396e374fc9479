"""Checked constructors of the API's plans."""
