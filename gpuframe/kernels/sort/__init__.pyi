from . import coalesced_scatter, normalized_keys, radix_partition, rank_sort, text_ranks
