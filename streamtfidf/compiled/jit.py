"""How kernels are compiled.

Kernels are free functions over numpy arrays that Python owns. Those on the hot path never allocate, which spares them
all reference counting. One that runs out of room returns, and its caller grows the arrays and calls it again.
"""

import gc
import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numba

from streamtfidf.compiled.ahead import wait_for_helper
from streamtfidf.compiled.cache import KernelCache
from streamtfidf.compiled.pipeline import KernelCompiler, StepCompiler
from streamtfidf.compiled.references import fingerprint, type_of

F = TypeVar("F", bound=Callable[..., Any])
# A step's parameter with one of these annotations has one type. numba would compile a copy for each width and literal.
WIDE_TYPES: dict[Any, Any] = {int: numba.int64, bool: numba.boolean}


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
    widened = [WIDE_TYPES.get(function.__annotations__.get(name)) for name in inspect.signature(function).parameters]
    template = compiled.get_call_template

    def widening_template(arguments: Any, keywords: Any) -> Any:
        return template([wide or kind for kind, wide in zip(arguments, widened, strict=True)], keywords)

    compiled.get_call_template = widening_template
    return cast(F, compiled)


def _cached(function: F, **options: Any) -> F:
    compiled = numba.njit(function, nogil=True, no_cfunc_wrapper=True, error_model="numpy", **options)
    compiled._cache = KernelCache(function)
    entry, checks, checked = None, numba.config.BOUNDSCHECK, set()

    # Working out the arguments' types takes numba longer than a small batch takes us. Every kernel is only ever called
    # with the same types, so that is done once. With NUMBA_BOUNDSCHECK=1, as in CI, it is done always and checked.
    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal entry
        if entry is None or (checks and fingerprint(arguments) not in checked):
            signature = tuple(map(type_of, arguments))
            if compiled.signatures not in ([], [signature]):
                raise TypeError(f"{function.__name__} was called with {signature}, and before with other types")
            entry = entry or _compiled_entry(compiled, signature)
            checked.add(fingerprint(arguments))
        return entry(*arguments)

    vars(call).update(dispatcher=compiled, compile=partial(_compiled_entry, compiled))  # for `ahead.py`
    return cast(F, call)


def _compiled_entry(dispatcher: Any, signature: tuple[Any, ...]) -> Any:
    """The compiler makes millions of objects and little garbage, so the collector is paused meanwhile."""
    wait_for_helper(dispatcher)
    collecting = gc.isenabled()
    try:
        gc.disable()
        return dispatcher.compile(signature)
    finally:
        if collecting:
            gc.enable()
