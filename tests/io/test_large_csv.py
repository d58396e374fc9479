"""A CSV file too large to hold is read block by block, and exactly as a small one is."""

import gzip
import pickle
import random
import warnings
from datetime import date

import polars as pl
import pyarrow as pa
import pytest

import gpuframe as gf
from gpuframe.io.csv import blocks, source, text_file
from tests.io.test_csv_reading import EXPECTED, SAME_TABLE
from tests.support import assert_matches


@pytest.fixture
def scan(tmp_path, monkeypatch):
    """Scans contents as large files, in blocks of a row or two."""
    monkeypatch.setattr(source, "MAX_HELD_BYTES", -1)
    monkeypatch.setattr(text_file, "_CHUNK_BYTES", 64)

    def scan(*contents, block=8, **options):
        monkeypatch.setattr(blocks, "BLOCK_BYTES", block)
        return gf.scan_csv(saved(tmp_path, contents), **options)

    return scan


def saved(folder, contents):
    paths = [folder / f"{number}.csv" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.unlink(missing_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return paths


def rows_of(frame):
    """What the parts hold, by way of another process's view of them."""
    plan = frame._plan
    files = (plan.inputs[0] if plan.inputs else plan).source
    names = list(files.schema)
    parts = pickle.loads(pickle.dumps(files.ranges(names)))
    return pa.concat_tables([files.arrow_schema(names).empty_table(), *(p.read() for p in parts)])


def outcome(read):
    """The rows and the warnings, or the error, without the names of the function and the file."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            table = read()
        except gf.FileError as error:
            return str(error).split(" as CSV: ")[1]
    doubts = [str(each.message).split(", ", 1)[1] for each in caught]
    return table.schema.types, repr(table.to_pydict()), doubts


def held(paths, **options):
    return rows_of(gf.scan_csv([path.read_bytes() for path in paths], **options))


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_every_way_of_saving_gives_the_clean_table(content, scan):
    assert_matches(rows_of(scan(content)), EXPECTED)


@pytest.mark.parametrize(
    ("first", "last", "values"),
    [
        ("1", "0.5", [1.0, 0.5]),
        ("1", "007", ["1", "007"]),
        ("-1", "18446744073709551615", ["-1", "18446744073709551615"]),
        ("", "2", [None, 2]),
        ("1.234", "1,5", [1234.0, 1.5]),
        ("03/04/2024", "13/04/2024", [date(2024, 4, 3), date(2024, 4, 13)]),
        ("03/04/2024", "04/13/2024", [date(2024, 3, 4), date(2024, 4, 13)]),
    ],
)
@pytest.mark.filterwarnings("ignore::gpuframe.GpuFrameWarning")
def test_the_last_row_has_a_say_in_how_the_first_is_read(first, last, values, scan):
    # Far enough down not to be among the rows that the warnings look at.
    content = "k|x\n" + "a|\n" * 1500 + f"a|{first}\n" * 1500 + f"a|{last}\n"
    assert rows_of(scan(content, block=2000))["x"][-2:].to_pylist() == values


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("03/04/2024,x", "'03/04/2024' in row 2001 of column 'd' is ambiguous"),
        ("1,2,3", "line 2002 has 3 fields.*n_rows=2000"),
        (',"x\n,y', "in line 2002, the quote"),
        (',"x"y\n' + ",z\n" * 2000, "in line 2002, the quote"),
    ],
    ids=["ambiguous", "ragged", "open_quote", "stray_quote"],
)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"], ids=repr)
def test_a_late_fault_is_named_with_its_place(last, message, end, scan):
    content = "d,t\n" + "05/05/2024,x\n" * 2000 + last
    with pytest.raises(gf.FileError, match=f"scan_csv: .*{message}"):
        scan(content.replace("\n", end), block=5003)


def test_a_late_oddity_gets_its_warning(scan):
    with pytest.warns(gf.GpuFrameWarning, match="'#REF!' in row 2001 is not a number"):
        scan("x\n" + "12\n" * 2000 + "#REF!\n" + "12\n" * 2000, block=5000)


def test_the_last_bytes_are_decoded_as_strictly_as_the_first(scan):
    content = ("name,n\n" + "Al,1\n" * 100 + "Zoë,2\n").encode("cp1252")
    assert rows_of(scan(content, block=100, encoding="cp1252"))["name"][-1].as_py() == "Zoë"
    with pytest.raises(gf.FileError, match="not utf-8 text.*Pass its encoding"):
        scan(content)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"], ids=repr)
@pytest.mark.parametrize("block", [2, 3, 4, 5, 7])
def test_blank_lines_of_one_column_are_nulls_at_any_border(end, block, scan):
    content = "x\n\na\n\n\n\ufeffb\n'=c\n\n".replace("\n", end)
    with pytest.warns(gf.GpuFrameWarning, match="4 empty rows"):
        frame = scan(content, block=block)
    assert rows_of(frame)["x"].to_pylist() == [None, "a", None, None, "\ufeffb", "=c", None]


def test_a_late_row_shows_how_nulls_are_marked_above_a_footer(scan):
    with pytest.warns(gf.GpuFrameWarning, match="footer 'Made by us"):
        frame = scan("t,n\nNA,1\nx,2\ny,3\nz,NA\n\nMade by us\nAt noon\n")
    assert rows_of(frame).to_pydict() == {"t": [None, "x", "y", "z"], "n": [1, 2, 3, None]}


def test_one_files_decimal_comma_is_not_taken_for_anothers(scan):
    contents = b"x;n\n2,5;1\n", b"x,n\n2.500,1\n"
    for read in (lambda: scan(*contents), lambda: gf.read_csv(list(contents))):
        with pytest.raises(gf.FileError, match="different separators.*decimal_comma"):
            read()


def test_a_compressed_file_counts_as_its_text(tmp_path):
    (path := tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"t\n" + b"some words\n" * 100_000))
    before = pa.total_allocated_bytes()
    with gf.config(memory_limit=500_000):
        frame = gf.scan_csv(path)
    assert pa.total_allocated_bytes() - before < 10_000
    assert rows_of(frame).num_rows == 100_000


FAMILIES = [
    ["1", "-7", "0", "+2", "1.5", "1.234", '"1,234"', '"2,5"', "1e3", "NaN", "007", "1 000"],
    ["3", "-1", "9223372036854775808", "89014103211118510720", "+4930123456", " 4 ", "0.5"],
    ["2024-03-04", "2024/3/4", "2024-03-04 10:30:00", "2024-03-04T10:30:00.123456789"],
    ["2024-03-04T10:00:00Z", "2024-03-04T10:00:00+01:00", "2024-03-04", "2023-02-30"],
    ["05/05/2024", "03/04/2024", "13/04/2024", "04/13/2024", "04.03.2024", "3/4/24"],
    ["true", "FALSE", "1"],
    ["x", '"a\nb"', '"say ""hi"",\n"', '5" disk', '"\n\n"', '""', "\ufeffé", '"1,2\n3,4"'],
]


def random_file(chance):
    columns = [
        chance.sample(family, chance.randint(1, 3)) + chance.choice([[], [""], ["n/a"], ["NA"]])
        for family in chance.choices(FAMILIES, k=chance.randint(1, 3))
    ]
    separator, end = chance.choice([",", ";", ", "]), chance.choice(["\n", "\r\n"])
    header = ["k", *"abc"[: len(columns)]]
    rows = [[f"k{n}", *map(chance.choice, columns)] for n in range(chance.randint(0, 14))]
    options = chance.choice(
        [
            {},
            {},
            {},
            {"n_rows": 5},
            {"skip_rows_after_header": 3},
            {"null_values": ["1", "n/a"]},
            {"schema_overrides": {"a": float}},
        ]
    )
    tail = chance.choice(["", "", separator.strip()])
    if chance.random() < 0.2:
        rows.insert(chance.randint(0, len(rows)), chance.choice([[""] * len(header), [" "]]))
    content = "".join(separator.join(row) + tail + end for row in [header, *rows])
    return content, {"separator": separator.strip(), "skip_rows": 0, **options}


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.long) for n in (1, 2, 3))])
def test_random_files_read_as_they_do_whole(seed, scan, tmp_path):
    chance = random.Random(seed)
    for _ in range(200 if seed else 40):
        content, options = random_file(chance)
        block = chance.choice([3, 20, 60])
        ours = outcome(lambda: rows_of(scan(content, block=block, **options)))  # noqa: B023
        whole = outcome(lambda: held(saved(tmp_path, [content]), **options))  # noqa: B023
        if isinstance(whole, str) and "ambiguous" not in whole:
            assert isinstance(ours, str), (content, options, block)  # Of two faults, either.
        else:
            assert ours == whole, (content, options, block)


def test_several_files_settle_their_types_together(scan):
    frame = scan(
        "a,b\n1,x\n2,y\n", gzip.compress(b"b;a\nz;2.5\n"), "a,b,\n4,w,\n", decimal_comma=False
    )
    assert frame.collect().rows() == [(1.0, "x"), (2.0, "y"), (2.5, "z"), (4.0, "w")]
    assert scan("a\n1\n2\n", "a\n3\nx\n", n_rows=3).collect().rows() == [(1,), (2,), (3,)]
    for other in ("a,c\n1,2\n", "a,b,\n1,2,\n3,4,5\n"):
        with pytest.raises(gf.FileError, match=r"1\.csv.*its columns are"):
            scan("a,b\n1,2\n", other)


def test_a_file_that_changes_is_surveyed_again(scan, tmp_path):
    frame = scan("a\n1\n2\n")
    parts = frame._plan.source.ranges(["a"])
    saved(tmp_path, ["a\n10\n20\n30\n"])
    with pytest.raises(gf.FileError, match="changed while the query ran"):
        parts[0].read()
    assert frame.collect().rows() == [(10,), (20,), (30,)]
    saved(tmp_path, ["a\n1\n2.5\n"])
    with pytest.raises(gf.FileError, match="'a' is Float64, but was Int64"):
        frame.collect()


def test_a_file_over_the_memory_limit_keeps_no_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 100_000)
    expected = pl.DataFrame({"n": range(50_000)}).with_columns(t=pl.format("a,\n{}", "n"))
    expected.write_csv(path := tmp_path / "large.csv")
    before = pa.total_allocated_bytes()
    with gf.config(memory_limit=path.stat().st_size // 2):
        frame = gf.scan_csv(path)
    assert pa.total_allocated_bytes() - before < 10_000
    assert_matches(frame, expected)
