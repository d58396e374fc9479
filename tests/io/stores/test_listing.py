"""Prefixes and patterns give what the same files give in a local folder."""

import polars as pl
import pytest

import gpuframe as gf
from tests.io.stores.support import saved

KEYS = [
    "t/k=1/a.parquet",
    "t/k=1/b.parquet",
    "t/k=a%20b/a.parquet",
    "t/k=1/.a.parquet",
    "t/k=1/_x.parquet",
    "t/_SUCCESS",
    "t/_temporary/k=3/a.parquet",
    "data [1]/a.parquet",
    "data 1/a.parquet",
    "strays/a.parquet",
    "strays/a.parquet.tmp",
    "spark/sales.parquet/part-0.parquet",
    "marks/_SUCCESS",
    "delta/_delta_log/0.json",
    "delta/k=1/a.parquet",
    "ice/metadata/v1.metadata.json",
    "ice/data/a.parquet",
]
FOUND = ["t", "t/", "t/k=1", "t/*/a.parquet", "t/**", "t/**/*.parquet", "t/k=?/[ab].*", "t/k=1/_*"]
FOUND += ["data [1]", "data [1]/*", "strays/*.parquet", "spark/**/*.parquet", "delta/k=1/a.parquet"]
REFUSED = {
    "strays": "unfinished write",
    "strays/*": "unfinished write",
    "spark/*.parquet": "is a folder",
    "marks": "holds no files",
    "t/*.csv": "no file matches",
    "delta": "Delta Lake",
    "delta/k=1/*.parquet": "Delta Lake",
    "d*a/k=1/*.parquet": "Delta Lake",
    "ice/data": "Iceberg",
}


@pytest.mark.parametrize("name", ["s3", "gcs"])
def test_a_bucket_is_listed_as_a_folder_is(request, name, tmp_path):
    store = request.getfixturevalue(name)
    for key in KEYS:
        (tmp_path / key).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / key).write_bytes(content := saved(pl.DataFrame({"key": [key]})))
        store.put(key, content)

    def read(root, path):
        return gf.read_parquet(f"{root}/{path}", storage_options=store.options).rows()

    for path in FOUND:
        assert read(store.url, path) == read(tmp_path, path), path
    for path, message in REFUSED.items():
        for root in (store.url, tmp_path):
            with pytest.raises(gf.FileError, match=message):
                read(root, path)


def test_folder_markers_are_not_files(s3):
    for marker in ("t", "t/", "t/k=1", "t/k=2/"):
        s3.put(marker, b"")
    s3.put("t/k=1/a.csv", b"n\n5\n")
    for url in (s3.url, f"{s3.url}/t"):
        assert gf.read_csv(url, storage_options=s3.options).rows() == [(5, 1)]


def test_a_policy_may_grant_only_the_prefix(s3):
    s3.put("team/t/a.parquet", saved(pl.DataFrame({"n": [5]})))

    def refuse_others(request):
        is_own = "team/t" in request["PATH_INFO"] + request["QUERY_STRING"].replace("%2F", "/")
        return not is_own and ("403 Forbidden", "AccessDenied", "Access Denied")

    s3.intercept = refuse_others
    assert gf.read_parquet(f"{s3.url}/team/t", storage_options=s3.options).rows() == [(5,)]
