"""Hash tables and as-of searches."""
