"""Decoding Parquet pages. The bytes are untrusted, so every length and offset is checked."""
