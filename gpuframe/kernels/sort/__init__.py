"""Sort keys, radix partitioning and ranking."""
