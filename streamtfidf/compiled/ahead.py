"""Compiles a large kernel in a helper process, while this one compiles the small ones that come before it.

numba compiles one function at a time in a process. The helper leaves its result in the cache, so if it cannot start or
fails, the kernel is simply compiled when it is first called.
"""

import atexit
import os
import pickle
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from streamtfidf.compiled.progress import progress
from streamtfidf.compiled.references import type_of

_helpers: dict[Any, "subprocess.Popen[bytes]"] = {}  # by numba's dispatcher


def compile_ahead(kernel: Any, *arguments: Any) -> None:
    """Starts to compile a kernel for arguments such as these, unless it is in the cache already."""
    dispatcher = kernel.dispatcher
    if dispatcher.signatures or dispatcher in _helpers or dispatcher._cache.exists():
        return
    # In a frozen program, or one that embeds Python, the executable is that program itself.
    if not Path(sys.executable or "").name.lower().startswith("python"):
        return
    job = pickle.dumps((kernel.__module__, kernel.__name__, tuple(map(type_of, arguments))))
    command = [sys.executable, "-P", "-c", f"import {__name__} as ahead; ahead.help_out()"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    with suppress(OSError):
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        _helpers[dispatcher] = helper = subprocess.Popen(command, env=environment, **pipes)
        assert helper.stdin
        with helper.stdin:
            helper.stdin.write(job)


def wait_for_helper(dispatcher: Any) -> None:
    """Returns once no helper is compiling this kernel."""
    if (helper := _helpers.get(dispatcher)) and helper.stdout:
        progress.begin()
        try:
            while helper.stdout.read(1):
                progress.count()
        finally:
            progress.on_end(None)
        _dismiss(dispatcher)


def help_out() -> None:
    """The helper's whole life. It writes a byte for each function that it has compiled."""
    module, name, signature = pickle.load(sys.stdin.buffer)
    progress.count = lambda: os.write(1, b".")  # type: ignore[method-assign, assignment]
    getattr(import_module(module), name).compile(signature)
    os._exit(0)  # Freeing all that the compiler has made would take a while.


def _dismiss(dispatcher: Any) -> None:
    if helper := _helpers.pop(dispatcher, None):
        with helper:
            helper.kill()


@atexit.register
def _dismiss_all() -> None:
    for dispatcher in list(_helpers):
        _dismiss(dispatcher)
