"""Window functions: one value for each row, from the ordered rows of its partition."""
