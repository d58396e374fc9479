"""The SQL binder: names, clauses and operators, from sqlglot's tree to the IR."""
