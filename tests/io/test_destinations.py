"""A write is whole and right, or an error that leaves the old file as it was."""

import errno
import io
import os
import stat

import pyarrow as pa
import pytest

import gpuframe as gf
from gpuframe.io import output

METHODS = ["write_csv", "write_ipc", "write_ipc_stream", "write_parquet"]
METHODS += ["sink_csv", "sink_ipc", "sink_parquet"]


def write(method, file):
    frame = gf.DataFrame({"a": [1]})
    getattr(frame.lazy() if method.startswith("sink") else frame, method)(file)


class Trickle(io.RawIOBase):
    """Takes three bytes at a time, and none once it has `room`."""

    def __init__(self, room):
        self.content, self.room = b"", room

    def write(self, content):
        if len(self.content) >= self.room:
            return None
        self.content += (taken := bytes(content)[:3])
        return len(taken)


@pytest.mark.parametrize("method", METHODS)
def test_short_writes_are_completed_or_reported(method):
    write(method, whole := io.BytesIO())
    write(method, slow := Trickle(10**6))
    assert slow.content == whole.getvalue()
    with pytest.raises(gf.FileError, match="takes no more bytes"):
        write(method, Trickle(1))


@pytest.mark.parametrize("folder", ["/dev/fd", "/proc/self/fd", "/proc/thread-self/fd"])
def test_a_descriptors_path_is_written_where_it_stands(folder, tmp_path):
    with (log := tmp_path / "log").open("wb", buffering=0) as file:
        file.write(b"before\n")
        (link := tmp_path / "stdout").symlink_to(f"{folder}/{file.fileno()}")
        write("write_csv", link)
        file.write(b"after\n")
    assert log.read_text() == "before\na\n1\nafter\n"


def test_a_symbolic_link_is_followed_and_a_hard_linked_backup_is_kept(tmp_path):
    (path := tmp_path / "a").write_text("old")
    (backup := tmp_path / "backup").hardlink_to(path)
    (soft := tmp_path / "soft").symlink_to(path)
    write("write_csv", soft)
    assert (path.read_text(), backup.read_text()) == ("a\n1\n", "old")
    assert soft.is_symlink()


def test_a_file_whose_permissions_cannot_be_kept_is_left_alone(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EPERM, "not permitted")

    (path := tmp_path / "a").write_text("old")
    path.chmod(0o664)
    monkeypatch.setattr(os, "fchmod", refuse)
    with pytest.raises(gf.FileError, match=r"same owner, group and permissions.*Delete it first"):
        write("write_csv", path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_replaced_file_and_its_draft_have_the_old_owner_and_mode(tmp_path):
    (path := tmp_path / "a").write_text("old")
    owner = (1234, 1234) if os.getuid() == 0 else (os.getuid(), [os.getgid(), *os.getgroups()][-1])
    os.chown(path, *owner)
    path.chmod(0o640)
    with output.writing("write_csv", path):
        [draft] = tmp_path.glob(".gpuframe-*")
        unfinished = draft.stat()
    for status in (unfinished, path.stat()):
        assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (*owner, 0o640)


def test_a_replaced_file_keeps_its_extended_attributes(tmp_path):
    (path := tmp_path / "a").write_text("old")
    try:
        os.setxattr(path, "user.label", b"private")
    except OSError:
        pytest.skip("the file system has no extended attributes")
    write("write_csv", path)
    assert os.getxattr(path, "user.label") == b"private"


@pytest.mark.parametrize(
    "kind", [pa.date32(), pa.timestamp("s"), pa.timestamp("s", "Asia/Tokyo")], ids=str
)
def test_a_time_that_csv_cannot_spell_is_refused(kind):
    far = 2**31 - 1 if kind == pa.date32() else 17 * 10**11
    with pytest.raises(gf.InvalidOperationError, match=f"column 't' holds a time {far}"):
        gf.DataFrame({"t": pa.array([0, far], kind)}).write_csv()


def test_an_offset_with_seconds_is_written_as_utc():
    times = pa.array([0, 10**9, None], pa.timestamp("s", "Africa/Monrovia"))
    assert gf.DataFrame({"t": times}).write_csv().split() == [
        "t",
        "1970-01-01T00:00:00Z",
        "2001-09-09T01:46:40+0000",
    ]
    last = pa.array([2**63 - 1], pa.timestamp("ns", "Asia/Tokyo"))
    assert gf.DataFrame({"t": last}).write_csv() == "t\n2262-04-11T23:47:16.854775807Z\n"
