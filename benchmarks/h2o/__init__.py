"""The group-by and join questions of the H2O db-benchmark."""
