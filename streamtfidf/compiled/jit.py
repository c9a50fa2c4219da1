"""How kernels are compiled and cached.

Kernels are free functions over numpy arrays that Python owns. They never allocate, which spares them all reference
counting. One that runs out of room returns, and its caller grows the arrays and calls it again.
"""

import hashlib
import inspect
import logging
import os
import re
import tempfile
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])
PACKAGE = Path(__file__).parent.parent
log = logging.getLogger(__name__)


def kernel(function: F) -> F:
    """A compiled function that Python calls. It releases the GIL, so Kafka's heartbeats go on."""
    return _cached(function, _nrt=False)


def allocating_kernel(function: F) -> F:
    """A kernel off the hot path, which may use numpy functions that allocate."""
    return _cached(function, _nrt=True)


def step(function: F) -> F:
    """A compiled function that only kernels call."""
    return _inner(function, forceinline=False)


def inlined(function: F) -> F:
    """A step that is too small or too hot to be worth a call."""
    return _inner(function, forceinline=True)


def _inner(function: F, forceinline: bool) -> F:
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": forceinline}
    compiled = numba.njit(function, _nrt=False, error_model="numpy", **options)
    widened = [function.__annotations__.get(name) is int for name in inspect.signature(function).parameters]
    template = compiled.get_call_template

    # A parameter annotated `int` is an int64. numba would compile a copy for every width and every literal.
    def widening_template(arguments: Any, keywords: Any) -> Any:
        return template(
            [numba.int64 if wide else kind for kind, wide in zip(arguments, widened, strict=True)], keywords
        )

    compiled.get_call_template = widening_template
    return cast(F, compiled)


def _cached(function: F, **options: bool) -> F:
    compiled = numba.njit(function, nogil=True, no_cfunc_wrapper=True, error_model="numpy", **options)
    if root := _cache_root():
        # numba looks only at a function's own file, and would keep stale code when a step in another file changes.
        # So the folder is named after every file that the function can reach.
        sources = b"".join(_source(module) for module in sorted(_reachable(function.__module__)))
        name = hashlib.sha256(sources + str(numba.config.BOUNDSCHECK).encode()).hexdigest()[:16]
        before, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(root / name)
        try:
            compiled.enable_caching()
        finally:
            numba.config.CACHE_DIR = before
    entry = None

    # Working out the arguments' types takes numba longer than a small batch takes us. Every kernel is only ever called
    # with the same types, so that is done once. With NUMBA_BOUNDSCHECK=1, as in CI, it is done always and checked.
    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal entry
        if entry is not None:
            return entry(*arguments)
        result = compiled(*arguments)
        if len(compiled.overloads) > 1:
            raise TypeError(f"{function.__name__} was called with new types: {compiled.signatures}")
        if not numba.config.BOUNDSCHECK:
            entry = next(iter(compiled.overloads.values())).entry_point
        return result

    return cast(F, call)


@cache
def _cache_root() -> Path | None:
    base = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = Path(base, "streamtfidf")
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError:
        log.warning("cannot write to %s, so every start compiles again; set NUMBA_CACHE_DIR", root)
        return None
    return root


@cache
def _source(module: str) -> bytes:
    """Empty for a folder. So that the cache sees a step change, import it by name from its own module."""
    path = PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")
    return path.read_bytes() if path.exists() else b""


@cache
def _reachable(module: str) -> frozenset[str]:
    imported = re.findall(r"^from (streamtfidf(?:\.\w+){2,}) import", _source(module).decode(), re.MULTILINE)
    return frozenset({module}).union(*map(_reachable, imported))


class _Announcer(event.Listener):  # type: ignore[misc]
    """Explains the wait, once, when one of our kernels is not in the cache."""

    announced = False

    def on_start(self, compiling: Any) -> None:
        if not self.announced and compiling.data["dispatcher"].py_func.__module__.startswith("streamtfidf."):
            self.announced = True
            log.warning("compiling for this machine, which can take a minute; later runs reuse the result")

    def on_end(self, compiling: Any) -> None:
        """numba requires this method."""


event.register("numba:compile", _Announcer())
