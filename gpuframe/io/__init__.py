"""Files: listing, checking and decoding them, and writing them atomically."""

from gpuframe.io.csv.options import CsvOptions, DateOrder
from gpuframe.io.csv.source import CsvSource
from gpuframe.io.csv.writer import CsvStyle, write_csv
from gpuframe.io.export import rows_for_file, table_for_caller, table_for_file
from gpuframe.io.files import File
from gpuframe.io.ipc.reader import IpcSource
from gpuframe.io.ipc.writer import Compression, check_compression, write_ipc, write_ipc_stream
from gpuframe.io.json.source import JsonOptions, JsonSource
from gpuframe.io.json.writer import write_ndjson
from gpuframe.io.listing.paths import Listing, Sources, list_files
from gpuframe.io.output import make_folders_above
from gpuframe.io.parquet.writer import ParquetCompression, ParquetOptions, write_parquet
from gpuframe.io.source import FileSource
from gpuframe.io.splits import FileRange

__all__ = [
    "Compression",
    "CsvOptions",
    "CsvSource",
    "CsvStyle",
    "DateOrder",
    "File",
    "FileRange",
    "FileSource",
    "IpcSource",
    "JsonOptions",
    "JsonSource",
    "Listing",
    "ParquetCompression",
    "ParquetOptions",
    "Sources",
    "check_compression",
    "list_files",
    "make_folders_above",
    "rows_for_file",
    "table_for_caller",
    "table_for_file",
    "write_csv",
    "write_ipc",
    "write_ipc_stream",
    "write_ndjson",
    "write_parquet",
]
