"""Keeps compiled kernels on disk. The cache only saves time, so nothing that is wrong with it stops the program."""

import hashlib
import logging
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numba
from numba.core import caching

PACKAGE = Path(__file__).parent.parent
log = logging.getLogger(__name__)


def cache_root() -> Path:
    base = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(base, "streamtfidf")


class _Locator(caching._CacheLocator):  # type: ignore[misc]
    """numba looks only at a function's own file, and would keep stale code when a step in another file changes.

    So a kernel's folder is named after every file that it can reach.
    """

    def __init__(self, function: Any) -> None:
        self._function = function

    @classmethod
    def from_function(cls, function: Any, _: str) -> "_Locator":
        return cls(function)

    def get_cache_path(self) -> str:
        return str(cache_root() / _folder(self._function.__module__))

    def get_source_stamp(self) -> int:
        return 0

    def get_disambiguator(self) -> str:
        return str(self._function.__code__.co_firstlineno)


class _Files(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes: ClassVar = [_Locator]


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Files

    def exists(self) -> bool:
        return os.path.exists(self._cache_file._index_path)

    def make_folder(self) -> None:
        """Raises OSError if it cannot be written."""
        self._impl.locator.ensure_cache_path()

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a crash can leave a file empty or cut short, and unpickling it can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except Exception:
            _warn_unwritable()


@cache
def _warn_unwritable() -> None:
    log.warning("cannot write to %s, so the next start will compile again; set NUMBA_CACHE_DIR", cache_root())


@cache
def _folder(module: str) -> str:
    sources = b"".join(map(_source, sorted(_reachable(module))))
    return hashlib.sha256(sources + str(numba.config.BOUNDSCHECK).encode()).hexdigest()[:16]


@cache
def _source(module: str) -> bytes:
    """Empty for a folder. So that the cache sees a step change, import it by name from its own module."""
    path = PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")
    return path.read_bytes() if path.exists() else b""


@cache
def _reachable(module: str) -> frozenset[str]:
    imported = re.findall(r"^from (streamtfidf(?:\.\w+){2,}) import", _source(module).decode(), re.MULTILINE)
    return frozenset({module}).union(*map(_reachable, imported))
