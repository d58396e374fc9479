"""Local files. pyarrow decodes and encodes them; this package checks them and writes atomically."""

from gpuframe.io.files import File, Readable
from gpuframe.io.ipc import Compression, read_ipc, write_ipc, write_ipc_stream
from gpuframe.io.scan import FileSource, scan_ipc
from gpuframe.io.tabular import read_csv, read_parquet

__all__ = [
    "Compression",
    "File",
    "FileSource",
    "Readable",
    "read_csv",
    "read_ipc",
    "read_parquet",
    "scan_ipc",
    "write_ipc",
    "write_ipc_stream",
]
