"""Checked constructors of the API's expressions."""
