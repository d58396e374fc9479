"""Join ordering: the query graph, the cost model and the search."""
