"""How kernels are compiled.

Kernels are free functions over numpy arrays that Python owns. Those on the hot path never allocate, which spares them
all reference counting. One that runs out of room returns, and its caller grows the arrays and calls it again.
"""

import gc
import inspect
import logging
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from streamtfidf.compiled.cache import KernelCache
from streamtfidf.compiled.pipeline import KernelCompiler, StepCompiler
from streamtfidf.compiled.references import fingerprint, type_of

F = TypeVar("F", bound=Callable[..., Any])
log = logging.getLogger(__name__)


def kernel(function: F) -> F:
    """A compiled function that Python calls. It releases the GIL, so Kafka's heartbeats go on."""
    return _cached(function, _nrt=False, pipeline_class=KernelCompiler)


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
    compiled = numba.njit(function, _nrt=False, error_model="numpy", pipeline_class=StepCompiler, **options)
    widened = [function.__annotations__.get(name) is int for name in inspect.signature(function).parameters]
    template = compiled.get_call_template

    # A parameter annotated `int` is an int64. numba would compile a copy for every width and every literal.
    def widening_template(arguments: Any, keywords: Any) -> Any:
        return template(
            [numba.int64 if wide else kind for kind, wide in zip(arguments, widened, strict=True)], keywords
        )

    compiled.get_call_template = widening_template
    return cast(F, compiled)


def _cached(function: F, **options: Any) -> F:
    compiled = numba.njit(function, nogil=True, no_cfunc_wrapper=True, error_model="numpy", **options)
    compiled._cache = KernelCache(function)
    entry, checked = None, set()

    # Working out the arguments' types takes numba longer than a small batch takes us. Every kernel is only ever called
    # with the same types, so that is done once. With NUMBA_BOUNDSCHECK=1, as in CI, it is done always and checked.
    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal entry
        if entry is None or (numba.config.BOUNDSCHECK and fingerprint(arguments) not in checked):
            signature = tuple(map(type_of, arguments))
            if compiled.signatures not in ([], [signature]):
                raise TypeError(f"{function.__name__} was called with {signature}, and before with other types")
            entry = entry or _compiled_entry(compiled, signature)
            checked.add(fingerprint(arguments))
        return entry(*arguments)

    return cast(F, call)


def _compiled_entry(dispatcher: Any, signature: tuple[Any, ...]) -> Any:
    """The compiler makes millions of objects and little garbage, so the collector is paused meanwhile."""
    collecting = gc.isenabled()
    try:
        gc.disable()
        return dispatcher.compile(signature)
    finally:
        if collecting:
            gc.enable()


class _Progress(event.Listener):  # type: ignore[misc]
    """Explains the wait when one of our kernels is not in the cache, and on a terminal counts the functions done."""

    depth = done = 0

    def on_start(self, compiling: Any) -> None:
        if self.depth or compiling.data["dispatcher"].py_func.__module__.startswith("streamtfidf."):
            if not self.depth + self.done:
                log.warning("compiling what this run needs and no earlier run has needed; the result is kept")
            self.depth += 1

    def on_end(self, compiling: Any) -> None:
        if self.depth:
            self.depth, self.done = self.depth - 1, self.done + 1
            if sys.stderr and sys.stderr.isatty():
                sys.stderr.write("\r\x1b[K" + f"compiled {self.done} functions" * bool(self.depth))
                sys.stderr.flush()


event.register("numba:compile", _Progress())
