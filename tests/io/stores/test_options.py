"""`storage_options` and URLs, which are checked before any request."""

import pytest

import gpuframe as gf
from gpuframe.io.stores.locations import locate
from gpuframe.io.stores.options import StoreOptions, require_option_names, store_options
from planner.urls import without_secrets
from tests.io.stores.support import everything_said


def test_polars_spellings_are_taken(monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9000/")
    monkeypatch.setenv("AWS_REGION", "other")
    given = {"ACCESS_KEY_ID": "a", "aws_secret_access_key": "b", "aws_token": "c", "timeout": "2m"}
    assert store_options("read", "s3", given | {"default_region": "d"}) == StoreOptions(
        "a", "b", "c", region="d", endpoint="http://127.0.0.1:9000", timeout=120
    )
    assert store_options("read", "gs", {"google_skip_signature": "true"}).is_anonymous


@pytest.mark.parametrize(
    ("url", "options", "message"),
    [
        ("s3://b/k", {"aws_regoin": "hunter2"}, "Did you mean 'region'"),
        ("s3://b/k", {"aws_profile": "hunter2"}, "AWS_PROFILE"),
        ("s3://b/k", {"aws_secret_access_key": "hunter2"}, "need both"),
        ("s3://b/k", {"token": "hunter2", "skip_signature": True}, "does not go with"),
        ("s3://b/k", {"token": "hunter2", "aws_token": "other"}, "another name"),
        ("s3://b/k", {"token": b"hunter2"}, "must be one line of text"),
        ("s3://b/k", {"max_retries": "hunter2"}, "whole number"),
        ("s3://b/k", {"endpoint": "http://a:hunter2@127.0.0.1"}, "no password"),
        ("s3://b/k", {"endpoint": "http://127.0.0.1", "allow_http": "false"}, "allow_http"),
        ("s3://b/k", ["hunter2"], "must map"),
        ("gs://b/k", {"service_account_key": "hunter2"}, "GOOGLE_APPLICATION_CREDENTIALS"),
        ("https://127.0.0.1/k", {"aws_region": "hunter2"}, "no storage option 'aws_region'"),
        ("s3://id:hunter2/x@b/k", None, "as storage_options"),
        ("s3://b/k?s3_secret_access_key=hunter2", None, "as storage_options"),
        ("s3://", None, "a bucket and a key"),
        ("az://b/k?sig=hunter2", None, "starts with s3://"),
    ],
)
def test_bad_input_is_refused(url, options, message):
    with pytest.raises(gf.GpuFrameError, match=message) as raised:
        require_option_names("read", options)
        locate("read", url, options)
    assert "hunter2" not in everything_said(raised.value)


def test_a_local_file_ignores_the_options_but_not_a_misspelling():
    assert gf.read_csv(b"a\n1\n", storage_options={"aws_region": "x"}).rows() == [(1,)]
    with pytest.raises(gf.InvalidOperationError, match="no storage option 'regoin'"):
        gf.read_csv(b"a\n1\n", storage_options={"regoin": "x"})


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://ann:p@ss@host:8/a@b.csv?sig=1@2#x", "https://host:8/a@b.csv"),
        ("https://ann:pa/s?s@host/a.csv", "https://host/a.csv"),
        ("https://token@[::1]:8/a", "https://[::1]:8/a"),
        ("https:/ann:pass@host/a?sig", "https:/host/a"),
        ("s3://b/y=202?/m=1/#a?.csv", "s3://b/y=202?/m=1/#a?.csv"),
        ("folder/a@b?.csv", "folder/a@b?.csv"),
    ],
)
def test_what_is_shown_of_a_url(url, shown):
    assert without_secrets(url) == shown
