"""The `gpuframe` command: SQL over files, the warm-up, and a report on the installation."""

from __future__ import annotations

import argparse
import json
import os
import platform
import signal
import sys
import warnings
from collections.abc import Sequence
from functools import cache
from io import TextIOWrapper
from pathlib import Path, PurePath
from typing import Any

import gpuframe as gf
from gpuframe import io, settings
from gpuframe.api.display.formatting import Limits, format_table
from gpuframe.api.io.readers import scan_json
from gpuframe.compiler import kernel_cache
from gpuframe.io.files import local_path
from gpuframe.targets import current_target, target_named
from planner.urls import is_url, text_without_secrets, without_secrets

_FORMATS = {
    ".arrow": "arrow",
    ".arrows": "arrows",
    ".csv": "csv",
    ".feather": "arrow",
    ".ipc": "arrow",
    ".json": "json",
    ".jsonl": "ndjson",
    ".ndjson": "ndjson",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".tsv": "tsv",
}
_PACKAGES = ("gpuframe", "numba", "numpy", "pyarrow", "sqlglot")
_GPU_PACKAGES = ("numba-cuda", "cupy-cuda12x", "cupy-cuda13x")
_TEXT_OPTIONS = ("null_values", "encoding")
"""Where `-999`, `1252` and `null` are text, though JSON reads them."""
_STANDARD_STREAM = "-"
_STANDARD_INPUTS = (_STANDARD_STREAM, "/dev/stdin")
_CHARACTERS_SHOWN = 80
_KILLED_BY = 128
"""A shell reports death by a signal as this plus the signal's number."""


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For a terminal that lacks a letter.
    try:
        with warnings.catch_warnings(), gf.config(target=options.target):
            warnings.showwarning = lambda message, *_, **__: _report("warning", message)
            options.run(options)
        sys.stdout.flush()
    except (gf.GpuFrameError, MemoryError, OSError, UnicodeError) as error:
        if isinstance(error.__cause__ or error, BrokenPipeError):
            # Python flushes once more as it exits, which would fail aloud.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return _KILLED_BY + signal.SIGPIPE
        _report("error", str(error) or "out of memory")
        return 1
    except KeyboardInterrupt:
        return _KILLED_BY + signal.SIGINT
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gpuframe", description="SQL over files, on a GPU.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    query = commands.add_parser("query", help="run a SELECT over Arrow, Parquet, CSV or JSON")
    query.set_defaults(run=_query)
    query.add_argument("sql", help="""as in "SELECT * FROM 'a.parquet'"; - reads standard input""")
    result = query.add_mutually_exclusive_group()
    result.add_argument("-o", "--output", metavar="FILE", help="write it; - is standard output")
    result.add_argument("--explain", action="store_true", help="print the plan instead")
    result.add_argument("--analyze", action="store_true", help="print the plan with its costs")
    query.add_argument(
        "--format",
        choices=sorted(set(_FORMATS.values()) - {"json"}),
        help="what -o writes (default: by the file's suffix, and csv on standard output)",
    )
    query.add_argument(
        "--input-format",
        choices=sorted(set(_FORMATS.values())),
        help="what standard input holds, for FROM '-'",
    )
    query.add_argument(
        "--raw-csv", action="store_true", help="do not guard text that starts like a formula"
    )
    query.add_argument(
        "--csv-option",
        action="append",
        default=[],
        type=_named_value,
        metavar="NAME=VALUE",
        help="an option of gpuframe.read_csv, such as date_order=dmy; may be repeated",
    )
    query.add_argument(
        "--storage-option",
        action="append",
        default=[],
        type=_storage_option,
        metavar="NAME=VALUE",
        help="an entry of storage_options, such as aws_skip_signature=true; may be repeated",
    )
    query.add_argument(
        "--rows", type=_row_count, default=40, help="the most rows to print (default: 40)"
    )

    info = commands.add_parser("info", help="report the target, the GPU and the versions")
    info.set_defaults(run=_info)
    warm_up = commands.add_parser(
        "warm-up", help="compile ahead, so that new queries start at once"
    )
    warm_up.set_defaults(run=_warm_up)
    for command in (query, info, warm_up):
        command.add_argument(
            "--target", choices=("auto", "cuda", "cpu"), help="overrides GPUFRAME_TARGET"
        )
    return parser


def _row_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _named_value(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals or name == "source":
        raise argparse.ArgumentTypeError(f"{text!r} is not an option's NAME=VALUE")
    if value == r"\t":
        return name, "\t"
    try:
        parsed = json.loads(value.lower() if value in ("True", "False") else value)
    except ValueError:
        return name, value
    if name in _TEXT_OPTIONS and not isinstance(parsed, str | list):
        return name, value
    if isinstance(parsed, dict):  # The only mappings among the options are schemas.
        parsed = {column: vars(gf).get(str(dtype), dtype) for column, dtype in parsed.items()}
    return name, parsed


def _storage_option(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("expected NAME=VALUE")  # The text may be a secret.
    return name, value


def _query(options: argparse.Namespace) -> None:
    from planner.sql.files import named_files  # sqlglot is slow to import.

    output_format = _output_format(options.output, options.format)
    text = sys.stdin.read() if options.sql == _STANDARD_STREAM else options.sql
    standard_input = cache(lambda: sys.stdin.buffer.read())
    tables = {}
    for file in named_files(text):
        if file.path in _STANDARD_INPUTS:
            kind = _piped_format(file.format, options)
            tables[file.table_name] = _scan(standard_input(), kind, options)
        else:
            tables[file.table_name] = _scan(
                file.path, file.format or _format_of(file.path), options
            )
    query = gf.sql(text, **tables)
    if options.explain or options.analyze:
        print(query.explain(analyze=options.analyze))
    elif output_format is None:
        _print(query.collect(), options.rows)
    else:
        output = sys.stdout.buffer if options.output == _STANDARD_STREAM else options.output
        _write(query.collect(), output, output_format, spreadsheet_safe=not options.raw_csv)


def _output_format(output: str | None, chosen: str | None) -> str | None:
    """Checked before the query runs, so that a wrong option fails at once."""
    if output is None:
        if chosen:
            raise gf.InvalidOperationError("--format needs -o FILE, or -o - for standard output.")
        return None
    if output == _STANDARD_STREAM:
        return chosen or "csv"
    local_path("query", output)
    # A reader of `.json` would expect one document, not lines.
    if (found := chosen or _FORMATS.get(PurePath(output).suffix.lower())) not in (None, "json"):
        return found
    raise gf.FileError(
        f"cannot tell what to write to {output!r}. End its name with .arrow, .parquet, .csv or "
        ".ndjson, or pass --format."
    )


def _piped_format(called: str | None, options: argparse.Namespace) -> str:
    if options.sql == _STANDARD_STREAM:
        raise gf.InvalidOperationError(
            "standard input cannot hold both the query and a table. Give the query as an argument."
        )
    if kind := called or options.input_format:
        return kind
    raise gf.FileError(
        "cannot tell what standard input holds. Pass --input-format, or name the reader, as in "
        "FROM read_csv('-')."
    )


def _format_of(name: str) -> str:
    shown = without_secrets(name)
    path = PurePath(shown) if is_url(name) else local_path("query", name)
    is_folder = shown.endswith("/") if is_url(name) else bool(name) and Path(path).is_dir()
    # The last known suffix decides, so that `a.csv.gz` is CSV.
    kinds = [_FORMATS[suffix] for suffix in map(str.lower, path.suffixes) if suffix in _FORMATS]
    if is_folder or kinds:
        return "parquet" if is_folder else kinds[-1]
    raise gf.FileError(
        f"cannot tell what {shown!r} holds. Name a folder of Parquet files (in a bucket, with a "
        f"slash at its end), or files that end with one of {', '.join(_FORMATS)}."
    )


def _scan(source: str | bytes, kind: str, options: argparse.Namespace) -> gf.LazyFrame:
    storage_options = dict(options.storage_option)
    match kind:
        case "parquet":
            return gf.scan_parquet(source, storage_options=storage_options)
        case "csv" | "tsv":
            csv_options = {"storage_options": storage_options, **dict(options.csv_option)}
            return gf.scan_csv(source, **csv_options)
        case "json" | "ndjson":
            return scan_json(f"read_{kind}", source, {"storage_options": storage_options})
    return gf.scan_ipc(source, storage_options=storage_options)


def _print(result: gf.DataFrame, rows: int) -> None:
    limits = Limits(rows, result.width, _CHARACTERS_SHOWN)
    print(format_table(f"shape: ({result.height:_}, {result.width})", result._table, limits))
    if result.height > rows:
        print(f"Showing {rows:,} of {result.height:,} rows. For more, use --rows or -o.")


def _write(result: gf.DataFrame, file: io.File, kind: str, *, spreadsheet_safe: bool) -> None:
    if kind == "parquet":
        result.write_parquet(file)
    elif kind == "arrow":
        result.write_ipc(file)
    elif kind == "arrows":
        result.write_ipc_stream(file)
    elif kind == "ndjson":
        result.write_ndjson(file)
    else:
        separator = "\t" if kind == "tsv" else ","
        result.write_csv(file, separator=separator, spreadsheet_safe=spreadsheet_safe)


def _warm_up(_: argparse.Namespace) -> None:
    gf.warm_up()
    print(f"Ready for {current_target().describe()}, in {kernel_cache.folder()}")


def _info(_: argparse.Namespace) -> None:
    """Prints all that it can, and then fails if the target that was asked for is unusable."""
    try:
        has_gpu, gpu = True, target_named("cuda").describe()
    except gf.TargetError as reason:
        has_gpu, gpu = False, str(reason)
    setting = settings.target_name()
    target = "cpu" if setting == "cpu" or not has_gpu else "cuda"
    is_usable = has_gpu or setting != "cuda"
    facts = {
        "target": f"{target_named(target).describe() if is_usable else 'none'}, set to {setting}",
        "GPU": gpu,
        "kernel cache": kernel_cache.folder(),
        "Python": platform.python_version(),
        **{name: kernel_cache.version_of(name) or "not installed" for name in _PACKAGES},
        **{name: found for name in _GPU_PACKAGES if (found := kernel_cache.version_of(name))},
    }
    width = max(map(len, facts))
    print("\n".join(f"{name:{width}}  {value}" for name, value in facts.items()))
    if not is_usable:
        raise gf.TargetError(gpu)


def _report(level: str, message: object) -> None:
    text = text_without_secrets(str(message))
    line = "".join(each if each.isprintable() else " " for each in text)
    print(f"gpuframe: {level}: {line}", file=sys.stderr)
