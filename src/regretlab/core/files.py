"""Atomic replacement of output files."""

import errno
import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

TEMPORARY_FILE_PATTERN = ".*.partial"
"""Matches the file that a killed writer leaves. Parquet readers skip names with a leading dot."""


@contextmanager
def write_file_atomically(
    path: str | os.PathLike[str], *, durable: bool = True
) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` if the block exits without an exception.

    Missing parent directories are created. A regular file keeps its permission bits, and is
    refused if it is read-only. A symbolic link is replaced, and its target is not modified.
    A stream (a named pipe, `/dev/stdout`, `/dev/fd/3`) cannot be replaced, and is appended to.

    Args:
        path: The file to create or replace.
        durable: Whether to call `fsync` before the rename. Without it, a power failure can leave
            a corrupt file.

    Raises:
        OSError: With the original `errno`, and `path` in the message.
    """
    path = Path(path)
    try:
        mode = _read_file_mode(path)
        writer = path.open("ab") if _is_stream(path, mode) else _replace_file(path, mode, durable)
        with writer as file:
            yield file
    except OSError as error:
        raise OSError(error.errno, f"cannot write {path}: {error.strerror or error}") from None


def _read_file_mode(path: Path) -> int:
    """`st_mode` of `path` itself, not of a link's target. It is 0 if `path` does not exist."""
    try:
        return path.lstat().st_mode
    except FileNotFoundError:
        return 0


def _is_stream(path: Path, mode: int) -> bool:
    """Whether `path` is a pipe, a character device, or the system's link to a file descriptor."""
    if stat.S_ISLNK(mode):
        return path.parent.resolve() in (Path("/dev"), Path("/dev/fd").resolve())
    return stat.S_ISFIFO(mode) or stat.S_ISCHR(mode)


@contextmanager
def _replace_file(path: Path, mode: int, durable: bool) -> Iterator[BinaryIO]:
    """Yield a new temporary file in the directory of `path`, then rename it to `path`."""
    if stat.S_ISREG(mode) and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "the file is read-only")
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.parent / TEMPORARY_FILE_PATTERN.replace("*", uuid.uuid4().hex)
    permissions = mode & 0o777 if stat.S_ISREG(mode) else 0o666
    try:
        with open(temporary_path, "xb", opener=partial(os.open, mode=permissions)) as file:
            if stat.S_ISREG(mode):
                temporary_path.chmod(permissions)  # restores the bits that the umask cleared
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary_path.replace(path)
    except BaseException:
        with suppress(OSError):
            temporary_path.unlink()
        raise
