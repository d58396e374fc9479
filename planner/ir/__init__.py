"""The logical IR: types, expressions and plans, as immutable nodes."""
