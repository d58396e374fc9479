"""UTF-8 strings."""
