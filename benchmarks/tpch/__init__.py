"""The 22 TPC-H queries. The timings are not audited TPC results."""
