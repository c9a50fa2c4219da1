"""Compiles a large kernel in a helper process, while this one compiles the small ones that come before it.

numba compiles one function at a time in a process. The helper leaves its result in the cache, so if it cannot start or
fails, the kernel is simply compiled when it is first called.
"""

import atexit
import os
import pickle
import sys
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

from streamtfidf.compiled.progress import progress
from streamtfidf.compiled.references import type_of

_helpers: dict[Any, Popen[bytes]] = {}  # by numba's dispatcher
_lock = threading.Lock()


def compile_ahead(kernel: Any, *arguments: Any) -> None:
    """Starts to compile a kernel for arguments such as these, unless it is in the cache already or cannot get there."""
    dispatcher = kernel.dispatcher
    # In a frozen program, or one that embeds Python, the executable is that program itself.
    if dispatcher.signatures or not Path(sys.executable or "").name.lower().startswith("python"):
        return
    with _lock, suppress(OSError):
        if dispatcher in _helpers or dispatcher._cache.exists():
            return
        dispatcher._cache.make_folder()
        command = [sys.executable, "-P", "-c", f"import {__name__} as ahead; ahead.help_out()"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        _helpers[dispatcher] = helper = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment)
        assert helper.stdin
        with helper.stdin:
            pickle.dump((kernel.__module__, kernel.__name__, tuple(map(type_of, arguments))), helper.stdin)


def wait_for_helper(dispatcher: Any) -> None:
    """Returns once no helper is compiling this kernel."""
    if dispatcher not in _helpers:
        return
    with _lock:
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
