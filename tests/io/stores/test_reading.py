"""Reading S3, Google Cloud Storage and HTTP: values, requests, failures and secrets."""

import gzip
import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

import gpuframe as gf
from gpuframe import command_line, io
from gpuframe.io.parquet.reader import ParquetSource
from gpuframe.io.stores import handle
from tests.execution.cluster.conftest import client  # noqa: F401
from tests.io.stores.conftest import SECRET
from tests.io.stores.support import WIDE, everything_said, saved
from tests.io.test_page_index import uploaded_by

SMALL = pl.DataFrame({"n": [1, None, 3], "s": ["x", "y", None]})
GROUPED = saved(WIDE, row_group_size=20_000, compression="uncompressed")


def opened(store, url):
    return io.list_files("read_ipc", url, storage_options=store.options).files[0].open()


@pytest.mark.parametrize("kind", ["parquet", "csv", "ipc", "ipc_stream"])
def test_every_reader_takes_a_url(store, kind):
    name = kind.removesuffix("_stream")
    url = store.put("wide", saved(WIDE, kind))
    read = getattr(gf, f"read_{name}")(url, storage_options=store.options)
    assert read.rows() == WIDE.rows()
    scan = getattr(gf, f"scan_{name}")([url, url], storage_options=store.options)
    assert scan.select("b").collect().rows() == WIDE.select("b").rows() * 2


@pytest.mark.parametrize("kind", ["parquet", "csv", "ipc", "csv.gz"])
def test_a_query_streams(store, kind, tmp_path):
    name = kind.removesuffix(".gz")
    content = GROUPED if kind == "parquet" else saved(WIDE, name)
    url = store.put("wide", content if name == kind else gzip.compress(content, 1))
    with gf.config(memory_limit="2MB"):
        scan = getattr(gf, f"scan_{name}")(url, storage_options=store.options)
        scan.sink_ipc(tmp_path / "copy.arrow")
    assert pl.read_ipc(tmp_path / "copy.arrow").equals(WIDE)


def test_a_cluster_reads_the_store(s3, web, client):  # noqa: F811
    for store in (s3, web):
        scan = gf.scan_parquet(store.put("wide", GROUPED), storage_options=store.options)
        assert scan.select(gf.sum("a")).collect(client=client).item() == WIDE["a"].sum()


def test_only_the_footer_and_the_needed_chunks_are_fetched(web):
    scan = gf.scan_parquet(web.put("wide", GROUPED))
    web.sent.clear()
    assert scan.filter("id < 10").select("id", "b").collect().rows() == WIDE["id", "b"][:10].rows()
    # Two chunks of twelve, and the file's tail for the estimate and for the read.
    assert sum(web.sent) < len(GROUPED) * 2 / 12 + 3 * 2**16


def test_the_chunks_of_a_row_group_are_fetched_side_by_side(web):
    both = threading.Barrier(2, timeout=20)

    def meet(request):
        first, last = map(int, request.headers["Range"][6:].split("-"))
        if last - first > 2**16:
            both.wait()

    web.intercept = meet
    frame = gf.read_parquet(web.put("wide", saved(WIDE)), columns=["a", "c"])
    assert frame.rows() == WIDE["a", "c"].rows()


def test_threads_share_a_handle(web):
    file, all_four = opened(web, web.put("wide", GROUPED)), threading.Barrier(4, timeout=20)
    web.intercept = lambda _: all_four.wait() and None
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(lambda at: file.read_at(1000, at), range(0, 4000, 1000))
    assert b"".join(parts) == GROUPED[:4000]


def test_reads_of_any_range_give_the_objects_bytes(store, monkeypatch):
    monkeypatch.setattr(handle, "_REQUEST_BYTES", 50_000)
    content = GROUPED[:200_000]
    file = opened(store, store.put("bytes", content))
    held = file.prefetched([(10, 100), (50, 20_000), (90_000, 10), (-5, 2), (199_000, 2**50)])
    for at, length in [(0, 0), (10, 100), (19_000, 5000), (5, 300_000), (199_990, 50), (10**6, 1)]:
        assert file.read_at(length, at) == held.read_at(length, at) == content[at : at + length]


@pytest.mark.parametrize("new", [GROUPED[::-1], b"short"], ids=["same_size", "shorter"])
def test_an_object_that_changes_is_refused(store, new):
    file = opened(store, store.put("wide", GROUPED))
    store.put("wide", new)
    with pytest.raises(OSError, match="changed while the query ran"):
        file.read_at(100, 1000)


def test_a_range_for_a_worker_knows_its_version(store):
    url = store.put("a", saved(SMALL))
    source = ParquetSource(io.list_files("scan_parquet", url, storage_options=store.options))
    (planned,) = source.ranges(["n"])
    store.put("a", saved(SMALL.reverse()))
    with pytest.raises(gf.FileError, match="changed while the query ran"):
        planned.read()


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_each_query_reads_the_current_version(store, kind):
    url = store.put("a", saved(SMALL, kind))
    scan = getattr(gf, f"scan_{kind}")(url, storage_options=store.options)
    assert scan.collect().rows() == SMALL.rows()
    store.put("a", saved(SMALL.reverse(), kind))
    assert scan.collect().rows() == SMALL.reverse().rows()


def test_a_server_without_ranges_is_asked_once(web):
    requests = []
    web.has_ranges, web.intercept = False, requests.append
    assert gf.read_parquet(web.put("wide", GROUPED)).rows() == WIDE.rows()
    assert len(requests) == 1


@pytest.mark.parametrize(("name", "failure"), [("s3", ("503 Busy", "SlowDown", "")), ("web", 503)])
def test_transient_failures_are_retried(request, name, failure):
    store = request.getfixturevalue(name)
    url, left = store.put("a", saved(SMALL)), [failure]
    store.intercept = lambda _: left and left.pop()
    assert gf.read_parquet(url, storage_options=store.options).rows() == SMALL.rows()
    left.append(failure)
    with pytest.raises(gf.FileError, match="cannot read"):
        gf.read_parquet(url, storage_options=store.options | {"max_retries": 0})


def test_plans_and_paths_hold_no_secret(store):
    url = store.put("year=2024/a.parquet", saved(SMALL))
    options = {"storage_options": store.options, "hive_partitioning": True}
    scan = gf.scan_parquet(url, include_file_paths="path", **options)
    year, path = scan.select("year", "path").collect().rows()[0]
    assert (year, path) == (2024, f"{store.url}/year=2024/a.parquet")
    shown = f"{scan!r} {scan.explain()} {scan.explain(analyze=True)} {scan._plan!r}"
    assert store.url in shown
    assert "hunter2" not in shown


@pytest.mark.parametrize("content", [None, b"not Parquet at all"])
def test_errors_name_the_file_and_no_secret(store, content):
    url = store.put("present", content or b"a")
    with pytest.raises(gf.FileError, match=store.url) as raised:
        gf.read_parquet(
            url.replace("present", "absent") if content is None else url,
            storage_options=store.options,
        )
    assert "hunter2" not in everything_said(raised.value)


@pytest.mark.parametrize("name", ["s3", "web"])
def test_an_empty_object_is_no_parquet_file(request, name):
    store = request.getfixturevalue(name)
    with pytest.raises(gf.FileError, match="0 bytes"):
        gf.read_parquet(store.put("empty", b""), storage_options=store.options)


def test_a_warning_holds_no_secret(web):
    with pytest.warns(UserWarning, match=web.url) as caught:
        gf.read_csv(web.put("a.csv", b"name,n\nx,1\ny,2\nTotal,3\n"))
    assert "hunter2" not in str(caught[0].message)


def test_a_refusal_that_quotes_the_keys_is_redacted(s3):
    refusal = "403 Forbidden", "AccessDenied", f"no access for AKIDhunter2 {SECRET}"
    s3.intercept = lambda _: refusal
    with pytest.raises(gf.FileError, match="no access for") as raised:
        gf.read_parquet(f"{s3.url}/t/", storage_options=s3.options)
    assert "hunter2" not in everything_said(raised.value)


@pytest.mark.parametrize(
    ("intercept", "message"),
    [
        (lambda _: 500, "status 500"),
        (lambda _: 302, "redirects too often"),
        (lambda request: request.connection.shutdown(2), "request failed"),
    ],
)
def test_http_failures_and_their_logs_hold_no_secret(web, caplog, intercept, message):
    web.intercept = intercept
    with caplog.at_level(logging.DEBUG), pytest.raises(gf.FileError, match=message) as raised:
        gf.read_csv(web.put("a", b"a\n1\n"))
    assert "hunter2" not in everything_said(raised.value) + caplog.text


def test_the_command_takes_urls(s3, web, capsys):
    s3.put("t/k=7/a.parquet", saved(SMALL))
    csv = web.put("a.csv", saved(SMALL, "csv"))
    options = [f"--storage-option={name}={value}" for name, value in s3.options.items()]
    assert not command_line.main(["query", f"SELECT max(k) k FROM '{s3.url}/t/'", "-o-", *options])
    assert not command_line.main(["query", f"SELECT sum(n) n FROM '{csv}'", "-o-"])
    assert capsys.readouterr().out == "k\n7\nn\n4\n"


@pytest.mark.parametrize(
    "arguments",
    [
        ["FROM '{}' WHERE n > 1", "--explain"],
        ["SELECT (SELECT max(n) FROM '{}')"],
        ["SELECT absent FROM '{}'"],
        ["SELECT x.n FROM '{}'"],
        ["SELECT n FROM '{0}', '{0}'"],
        ["SELECT FROM '{}' WHERE"],
        ["FROM '{}"],
        ["FROM {}"],
        ["FROM read_csv('{}')"],
        ["SELECT 1", "-o", "{}"],
    ],
)
def test_the_command_prints_no_secret(web, capsys, arguments):
    url = web.put("a.csv", saved(SMALL, "csv"))
    command_line.main(["query", *(each.format(url) for each in arguments)])
    printed = "".join(capsys.readouterr())
    assert printed
    assert "hunt" not in printed


def test_sql_text_opens_no_url(web):
    requests = []
    web.intercept = requests.append
    with pytest.raises(gf.SQLError, match="no table named") as raised:
        gf.sql(f"FROM '{web.put('a.csv', b'a')}'")
    assert not requests
    assert "hunt" not in everything_said(raised.value)


@pytest.mark.parametrize("method", ["write_parquet", "write_csv", "write_ipc"])
def test_writing_to_a_url_is_refused(web, method, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(gf.FileError, match="not a local path") as raised:
        getattr(gf.from_arrow(SMALL), method)(web.put("a", b""))
    assert "hunter2" not in everything_said(raised.value)
    assert not list(tmp_path.iterdir())


def test_a_page_index_is_used_over_the_network(store):
    table = pl.select(row=pl.int_range(100_000)).with_columns(text=pl.col("row").cast(pl.String))
    url = store.put("indexed", saved(table, data_page_size=8000, compression="uncompressed"))
    scan = gf.scan_parquet(url, storage_options=store.options)
    rows, nbytes = uploaded_by(scan.filter(gf.col("row").is_between(54_321, 54_400)))
    assert pl.from_arrow(rows).equals(table.slice(54_321, 80))
    assert nbytes < uploaded_by(scan)[1] / 2
