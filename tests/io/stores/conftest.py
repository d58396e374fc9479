"""Servers on the loopback address. No test here contacts another host."""

import base64
import contextlib
import hashlib
import itertools
import logging
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from unittest import mock
from urllib.parse import quote
from urllib.request import Request, urlopen

import pytest

SECRET = "hunter2/Zq9"
_bucket_numbers = itertools.count()


@pytest.fixture(scope="package", autouse=True)
def _no_other_hosts():
    with mock.patch.dict(os.environ):
        for name in list(os.environ):
            if re.match(r"(?i)aws_|google_|.*_proxy$", name):
                del os.environ[name]
        os.environ.update(
            AWS_EC2_METADATA_DISABLED="true",
            AWS_CONFIG_FILE=os.devnull,
            AWS_SHARED_CREDENTIALS_FILE=os.devnull,
            no_proxy="*",
        )
        yield


@contextlib.contextmanager
def _serving(server):
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield f"127.0.0.1:{server.server_address[1]}"
    finally:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="package")
def _moto(_no_other_hosts):
    pytest.importorskip("flask_cors", reason="moto's server needs Flask and Flask-CORS")
    moto = pytest.importorskip("moto.server", reason="moto is not installed")
    import boto3
    from werkzeug.serving import make_server

    app, state = moto.create_backend_app("s3"), SimpleNamespace(intercept=None)

    def intercepted(request, respond):
        if not (answer := state.intercept and state.intercept(request)):
            return app(request, respond)
        status, code, message = answer
        body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()
        respond(status, [("Content-Length", str(len(body))), ("Content-Type", "application/xml")])
        return [body]

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with _serving(make_server("127.0.0.1", 0, intercepted, threaded=True)) as host:
        keys = {"aws_access_key_id": "AKIDhunter2", "aws_secret_access_key": SECRET}
        endpoint = f"http://{host}"
        state.options = keys | {"aws_endpoint_url": endpoint, "aws_region": "us-east-1"}
        state.client = boto3.client("s3", endpoint_url=endpoint, region_name="us-east-1", **keys)
        yield state


@pytest.fixture
def s3(_moto):
    """An empty bucket. `intercept` sees each request, and may answer it with an error."""
    bucket = f"bucket{next(_bucket_numbers)}"
    _moto.intercept, _moto.url = None, f"s3://{bucket}"
    _moto.client.create_bucket(Bucket=bucket)

    def put(key, content):
        _moto.client.put_object(Bucket=bucket, Key=key, Body=content)
        return f"s3://{bucket}/{key}"

    _moto.put = put
    return _moto


_GCS_EMULATOR = """
from functools import partial
from http.server import ThreadingHTTPServer
from gcp_storage_emulator.server import RequestHandler, Storage, buckets

storage = Storage(use_memory_fs=True)
buckets.create_bucket("b", storage)
server = ThreadingHTTPServer(("127.0.0.1", 0), partial(RequestHandler, storage))
server.handle_error = lambda *_: None
print(server.server_address[1], flush=True)
server.serve_forever()
"""


@pytest.fixture
def gcs(tmp_path):
    """In a process of its own, since pyarrow makes one of its requests while holding the GIL."""
    pytest.importorskip("gcp_storage_emulator", reason="gcp-storage-emulator is not installed")
    command = [sys.executable, "-c", _GCS_EMULATOR]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=tmp_path) as emulator:
        endpoint = f"http://127.0.0.1:{int(emulator.stdout.readline())}"

        def put(key, content):
            url = f"{endpoint}/upload/storage/v1/b/b/o?uploadType=media&name={quote(key, '')}"
            urlopen(Request(url, content, {"Content-Type": "application/octet-stream"})).close()
            return f"gs://b/{key}"

        options = {"google_base_url": endpoint, "bearer_token": SECRET, "retry_timeout_ms": 1000}
        yield SimpleNamespace(put=put, url="gs://b", options=options)
        emulator.kill()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        web = self.server.state
        path, _, query = self.path[1:].partition("?")
        login = "Basic " + base64.b64encode(f"ann:{SECRET}".encode()).decode()
        if (self.headers["Authorization"], query) != (login, "sig=hunter2"):
            return self._send(403)
        if status := web.intercept and web.intercept(self):
            return self._send(status, Location=self.path)
        if (content := web.files.get(path)) is None:
            return self._send(404)
        if not (web.has_ranges and self.headers["Range"]):
            return self._send(200, content)
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        if not (part := content[first : last + 1]):
            return self._send(416)
        headers = {"Content-Range": f"bytes {first}-{first + len(part) - 1}/{len(content)}"}
        web.sent.append(len(part))
        return self._send(206, part, ETag=f'"{hashlib.sha1(content).hexdigest()}"', **headers)

    def _send(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def web():
    """A server that wants a password and a signature. `intercept` may answer with a status."""
    pytest.importorskip("urllib3", reason="urllib3 is not installed")
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    state = SimpleNamespace(files={}, sent=[], has_ranges=True, intercept=None, options={})
    server.state = state
    server.handle_error = lambda *_: None  # Some tests break connections.
    with _serving(server) as host:

        def put(path, content):
            state.files[path] = content
            return f"http://ann:{SECRET.replace('/', '%2F')}@{host}/{path}?sig=hunter2"

        state.put, state.url = put, f"http://{host}"
        yield state


@pytest.fixture(params=["s3", "gcs", "web"])
def store(request):
    return request.getfixturevalue(request.param)
