"""`dedupe` on a table, beside the usual script with pandas, scikit-learn and sparse_dot_topn."""

import csv
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.results import Figure, Result, Table, Target
from benchmarks.timing import STREAMTFIDF, call, race

# Each block of rows is compared with the rows up to its own end, which nearly halves the work of all pairs.
SCRIPT = """
import sys, numpy, pandas
from scipy.sparse import vstack
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import TfidfVectorizer
from sparse_dot_topn import sp_matmul_topn
table = pandas.read_csv(sys.argv[1], dtype=str, keep_default_na=False).sort_values("timestamp")
matrix = TfidfVectorizer(sublinear_tf=True, dtype=numpy.float32).fit_transform(table["title"] + " " + table["text"])
blocks = [sp_matmul_topn(matrix[at : at + 2000], matrix[: at + 2000].T, 10, 0.8) for at in range(0, len(table), 2000)]
for block in blocks:
    block.resize(block.shape[0], len(table))
groups = connected_components(vstack(blocks), directed=False)[1]
table[~pandas.Series(groups).duplicated().to_numpy()].to_csv(sys.argv[2], index=False)
"""


def dedupe(inputs):
    count = inputs.size(20_000)
    with tempfile.TemporaryDirectory() as folder:
        table, output = Path(folder, "news.csv"), Path(folder, "clean.csv")
        ours = partial(call, *STREAMTFIDF, "dedupe", table, "--output", output)
        _write(table, inputs.stream("news", 100))
        ours()  # fills the compiler's cache
        _write(table, inputs.stream("news", count))
        theirs = partial(call, sys.executable, "-c", SCRIPT, table, output)
        contenders = {"`streamtfidf dedupe`": ours, "pandas, scikit-learn and sparse_dot_topn": theirs}
        taken = race(contenders, inputs.repeats)
    rows = [[who, seconds, round(count / seconds)] for who, seconds in taken.items()]
    return Result(
        [Table(f"{inputs.name('news')}, {count:,} rows of CSV, one core", ["", "Seconds", "Rows/s"], rows)],
        [Target("`dedupe` against scikit-learn with sparse_dot_topn", rows[1][1] / rows[0][1], "×", at_least=2)],
        figures=[Figure("commands", f"`dedupe` of {count:,} rows", rows[0][1], " s")],
    )


def _write(path, documents):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ("id", "title", "text", "timestamp"), extrasaction="ignore")
        writer.writeheader()
        writer.writerows(documents)
