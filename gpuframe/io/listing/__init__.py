"""Which files a source stands for, and the Hive partitions in their paths."""
