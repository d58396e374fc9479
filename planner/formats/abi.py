"""The records through which the host and the Parquet kernels describe a batch of column chunks.

Each is an array of int64 words, and the names here index it.
"""

# The header of a batch. Its columns follow it.
DEFECT, PAGE_COUNT, PIECE_COUNT, UNPACK_TICKET, DECODE_TICKET, PREFIX_TICKET = range(6)
LONGEST_ZSTD_PAGE, HEADER_WORDS = range(6, 8)
CHUNK_BITS = 32
"""DEFECT holds a defect's code above this many bits, and its chunk below."""

# A column. Finding the pages counts the first two, and the host then allocates for them.
RAW_BYTES, ENTRY_COUNT = range(2)
RAW, ENTRIES, OUT, OUT_BITS, VALIDITY, HEAP = range(2, 8)
"""The addresses of the unpacked pages, of a text's views, of the values of row zero (for text,
indices of views), of the bitmap, and of the texts that are rebuilt from prefixes."""
NULLS, HEAP_BYTES, INVERTED_LEAST, MOST, COLUMN_WORDS = range(8, 13)
"""Decoding finds these. The extremes are biased to be unsigned, so that both can start at zero."""

# A column chunk, as the footer describes it.
COLUMN, SOURCE, SOURCE_BYTES, ROWS, FIRST_ROW, CODEC, MAX_RAW_BYTES = range(7)
PHYSICAL, WIDTH, IS_OPTIONAL, CHUNK_WORDS = range(7, 11)

# A page. Its BODY is what follows the header, and starts with the levels in version 2.
CHUNK, KIND, ENCODING, VALUE_COUNT, PAGE_ROW, BODY, BODY_BYTES, CHECKSUM = range(8)
LEVELS_START, LEVELS_END, IS_COMPRESSED, RAW_OFFSET, RAW_SIZE, FIRST_ENTRY = range(8, 14)
DICTIONARY, HEAP_OFFSET, DECLARED_NULLS, FIRST_PIECE, PAGE_WORDS = range(14, 19)
"""DICTIONARY is the index of the chunk's dictionary page, or -1."""
NO_CHECKSUM = NOT_SPLIT = -1
PIECE_BYTES = 1 << 16
"""What each piece of a split page unpacks to, but for the last."""

PADDING_BYTES = 32
"""A kernel loads whole words, so this much must be readable after a buffer of pages."""

# How a chunk's plain values are held. The bits of a float count as unsigned.
SIGNED, UNSIGNED, BIG_ENDIAN, INT96, BOOLEAN, BYTE_ARRAY = range(6)
UNCOMPRESSED, SNAPPY, LZ4, ZSTD, ON_HOST = range(5)

# The format's own numbers.
DATA_PAGE, INDEX_PAGE, DICTIONARY_PAGE, DATA_PAGE_V2 = range(4)
PLAIN, PLAIN_DICTIONARY, RLE = 0, 2, 3
DELTA_BINARY_PACKED, DELTA_LENGTH_BYTE_ARRAY, DELTA_BYTE_ARRAY = 5, 6, 7
RLE_DICTIONARY, BYTE_STREAM_SPLIT = 8, 9

DEFECTS = (
    "",
    "an unusual page",
    "text that is not UTF-8",
    "a dictionary index that is out of range",
    "a page whose values are damaged or cut short",
    "a page whose definition levels are damaged",
    "a page that does not decompress",
    "a page whose checksum is wrong",
    "pages that do not add up to its rows",
    "a page that claims an impossible size",
    "a damaged page header",
)
"""Of several, the last here is reported, since it is the likeliest cause of the others.
UNSUPPORTED is no error: pyarrow reads that column."""
NO_DEFECT, UNSUPPORTED, BAD_TEXT, BAD_INDEX, BAD_VALUES, BAD_LEVELS = range(6)
BAD_COMPRESSION, BAD_CHECKSUM, BAD_ROWS, BAD_SIZE, BAD_HEADER = range(6, len(DEFECTS))
