"""Writes a file so that a failure leaves the earlier one as it was."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Give a file to write. It replaces `path`, and keeps its permissions, only once it is whole and on disk."""
    target = path.resolve()
    partial = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    mode = target.stat().st_mode if target.exists() else 0o666
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        if error.filename in (partial, str(partial)):  # The caller does not know the temporary name.
            raise type(error)(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        partial.unlink(missing_ok=True)
