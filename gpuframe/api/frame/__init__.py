"""DataFrame, LazyFrame, Series and their group-bys."""
