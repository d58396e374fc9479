from . import asof, hash_table
