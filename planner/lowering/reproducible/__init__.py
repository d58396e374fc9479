"""What lowering does differently under `config(reproducible=True)`.

No float may depend on which thread came first. Sums are made in integers. Everything else combines
in an order that the places of the rows decide, and hashed groups are ordered by their first rows,
so that those places are the same in every run.
"""
