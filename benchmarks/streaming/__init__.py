"""TPC-H from Parquet files that are larger than the memory limit."""
