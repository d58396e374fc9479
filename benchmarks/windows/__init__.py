"""Windows within groups, beside Polars."""
