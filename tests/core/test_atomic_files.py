import errno
import os
import stat

import pytest

from regretlab.core.files import TEMPORARY_FILE_PATTERN, write_file_atomically


def write_bytes(path, data=b"new"):
    with write_file_atomically(path) as file:
        file.write(data)


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "output").write_bytes(b"old")
    return path


def test_the_file_is_unchanged_until_the_block_exits(path):
    with write_file_atomically(path) as file:
        file.write(b"new")
        file.flush()
        (temporary_path,) = path.parent.glob(TEMPORARY_FILE_PATTERN)
        assert (path.read_bytes(), temporary_path.read_bytes()) == (b"old", b"new")
    assert path.read_bytes() == b"new" and list(path.parent.iterdir()) == [path]


def test_an_interrupt_keeps_the_file_and_removes_the_temporary_file(path):
    with pytest.raises(KeyboardInterrupt), write_file_atomically(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old" and list(path.parent.iterdir()) == [path]


def test_concurrent_writers_do_not_mix_their_data(path):
    with write_file_atomically(path) as file:
        file.write(b"first")
        write_bytes(path, b"second writer")
    assert path.read_bytes() == b"first"


@pytest.mark.parametrize("target_name", ["output", "missing", ".", "link"])
def test_a_symbolic_link_is_replaced_and_not_followed(path, target_name):
    (link := path.with_name("link")).symlink_to(target_name)
    write_bytes(link)
    assert not link.is_symlink() and link.read_bytes() == b"new"
    assert path.read_bytes() == b"old" and {*path.parent.iterdir()} == {path, link}


@pytest.mark.parametrize("permissions", [0o600, 0o666])
def test_a_file_keeps_its_permissions(path, permissions):
    path.chmod(permissions)
    write_bytes(path)
    assert stat.S_IMODE(path.stat().st_mode) == permissions


def test_a_new_file_has_default_permissions_and_may_have_the_longest_name(path):
    write_bytes(new_path := path.parent / "a" / "b" / ("c" * 255))
    assert new_path.stat().st_mode == path.stat().st_mode


def test_a_read_only_file_is_refused(path, monkeypatch):
    path.chmod(0o444)
    if os.geteuid() == 0:  # root may write to any file
        monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    with pytest.raises(PermissionError, match="output: the file is read-only"):
        write_bytes(path)
    assert path.read_bytes() == b"old"


def test_a_named_pipe_is_written_directly(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_bytes(pipe)
        assert reader.read() == b"new" and pipe.is_fifo()


def test_a_descriptor_redirected_to_a_file_is_appended_to(path):
    with path.open("ab") as file:
        write_bytes(f"/dev/fd/{file.fileno()}")
    assert path.read_bytes() == b"oldnew"


@pytest.mark.parametrize(
    "name, error_number", [("directory", errno.EISDIR), ("output/child", errno.ENOTDIR)]
)
def test_an_error_names_the_path_and_keeps_its_errno(path, name, error_number):
    (directory := path.with_name("directory")).mkdir()
    with pytest.raises(OSError) as raised:
        write_bytes(path.parent / name)
    assert raised.value.errno == error_number
    assert f"cannot write {path.parent / name}: " in str(raised.value)
    assert {*path.parent.iterdir()} == {path, directory}
