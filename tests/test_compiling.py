"""The cache of compiled kernels, and their bounds checks. Each run is a process that compiles one small kernel."""

import os
import subprocess
import sys

PROGRAM = "from streamtfidf.compiled.strings import *; print(decoded_terms(pack([b'fog'])))"
OVERRUN = """
import numpy as np
from streamtfidf.compiled.strings import _as_lines, pack
_as_lines(pack([b"fog"]), np.zeros(7, np.uint8))
"""
AHEAD = """
from concurrent.futures import ThreadPoolExecutor
import numpy as np
from streamtfidf.compiled import ahead
from streamtfidf.compiled.strings import _as_lines, decoded_terms, pack
ahead.compile_ahead(_as_lines, pack([]), np.zeros(0, np.uint8))
print(len(ahead._helpers), end=" ")
{}
with ThreadPoolExecutor(4) as threads:
    (fog,) = set(threads.map(lambda _: decoded_terms(pack([b"fog"]))[0], range(4)))
print(fog, "loaded" if _as_lines.dispatcher.stats.cache_hits else "compiled")
"""


def run(cache, program=PROGRAM):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "NUMBA_BOUNDSCHECK": "1"}
    return subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)


def test_a_cache_is_reused_and_one_with_empty_files_is_written_again(tmp_path):
    assert "compiling" in run(tmp_path).stderr
    for file in tmp_path.rglob("*.nb?"):
        file.write_bytes(b"")
    mending, mended = run(tmp_path), run(tmp_path)
    assert (mending.stdout, "compiling" in mending.stderr) == ("['fog']\n", True)
    assert (mended.stdout, mended.stderr) == ("['fog']\n", "")


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path):
    (tmp_path / "streamtfidf").write_text("a file, where a folder is needed")
    ran = run(tmp_path)
    assert (ran.stdout, ran.stderr.count("cannot write to")) == ("['fog']\n", 1)


def test_every_thread_waits_for_the_helper_that_compiles_a_kernel(tmp_path):
    first, second = run(tmp_path, AHEAD.format("")), run(tmp_path, AHEAD.format(""))
    assert (first.stdout, first.stderr.count("compiling")) == ("1 fog loaded\n", 1)
    assert (second.stdout, second.stderr) == ("0 fog loaded\n", "")


def test_a_helper_that_dies_only_costs_time(tmp_path):
    assert run(tmp_path, AHEAD.format("ahead._helpers[_as_lines.dispatcher].kill()")).stdout == "1 fog compiled\n"


def test_no_helper_starts_if_the_cache_cannot_be_written(tmp_path):
    (tmp_path / "streamtfidf").write_text("a file, where a folder is needed")
    assert run(tmp_path, AHEAD.format("")).stdout == "0 fog compiled\n"


def test_the_bounds_check_sees_a_word_that_is_written_past_its_array(tmp_path):
    assert "IndexError" in run(tmp_path, OVERRUN).stderr
