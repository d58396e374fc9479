"""SQL text to sqlglot's tree, with the checks that DuckDB's parser makes."""
