from . import batch, checksum, decode, delta, headers, hybrid, lz77, reading, texts, unpack, values
