import gzip
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from finimem import InputError
from finimem.formats.files import check_writable, read_bytes, write_atomically

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(28, "No space left"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch, failure, raised):
    def fail(_):
        raise failure

    path = tmp_path / "rule.json"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(raised):
        write_atomically(path, "new")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@posix_only
def test_permissions_and_links_are_kept(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to(target)
    write_atomically(link, "né")
    assert link.is_symlink()
    assert (target.read_bytes(), stat.S_IMODE(target.stat().st_mode)) == ("né".encode(), 0o640)


def test_a_new_file_has_the_usual_permissions(tmp_path):
    (tmp_path / "usual").write_text("")
    write_atomically(tmp_path / "new", "")
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode


@posix_only
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with ThreadPoolExecutor() as pool:
        received = pool.submit(read_bytes, pipe)
        write_atomically(pipe, b"data")
        assert received.result() == b"data"
    assert pipe.is_fifo()


@posix_only
def test_redirected_output_is_added_to(tmp_path):
    (tmp_path / "log").write_text("old ")
    with (tmp_path / "log").open("a") as log:
        write_atomically(f"/dev/fd/{log.fileno()}", "new")
    assert (tmp_path / "log").read_text() == "old new"


def test_check_writable(tmp_path):
    check_writable(tmp_path / "new")
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match="there is no folder"):
        check_writable(tmp_path / "missing" / "new")
    with pytest.raises(InputError, match="it is a folder"):
        check_writable(tmp_path)


def test_gzip_by_suffix(tmp_path):
    path = tmp_path / "file.GZ"
    write_atomically(path, b"data")
    assert gzip.decompress(path.read_bytes()) == read_bytes(path) == b"data"


@pytest.mark.parametrize("data", [None, b"plain", gzip.compress(b"data" * 99)[:-9]])
def test_unreadable_files_are_named(tmp_path, data):
    path = tmp_path / "file.gz"
    if data:
        path.write_bytes(data)
    with pytest.raises(InputError, match=r"cannot read .*file\.gz: \w"):
        read_bytes(path)


@pytest.mark.parametrize("name", ["file", "file.gz"])
def test_size_limit(tmp_path, name):
    write_atomically(tmp_path / name, bytes(200_000))
    assert len(read_bytes(tmp_path / name, 200_000)) == 200_000
    write_atomically(tmp_path / name, bytes(200_001))
    with pytest.raises(InputError, match="past the limit of 200,000"):
        read_bytes(tmp_path / name, 200_000)
