"""DuckDB's functions, in terms of the function registry."""
