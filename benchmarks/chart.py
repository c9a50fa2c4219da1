"""The chart for the README: the first table of the `library` section."""

import matplotlib
from matplotlib.figure import Figure

from benchmarks.report import shown

OURS, THEIRS, INK, FAINT = "#2563eb", "#a8b1bd", "#1f2328", "#656d76"
# Text stays text, and the same results give the same bytes.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "", "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"]}


def draw(result, path):
    table = result.tables[0]
    rows = sorted(table.rows, key=lambda row: row[2])
    names, rates = [row[0].replace("`", "") for row in rows], [row[2] for row in rows]
    with matplotlib.rc_context(STYLE):
        figure = Figure((9, 1.1 + 0.34 * len(rows)), facecolor="white", layout="constrained")
        axes = figure.subplots()
        axes.barh(names, rates, 0.68, color=[OURS if name.startswith("streamtfidf") else THEIRS for name in names])
        for place, (_, gives, rate) in enumerate(rows):
            label = axes.annotate(shown(rate), (rate, place), (5, 0), textcoords="offset points", va="center")
            label.set(color=INK, weight="bold")
            axes.annotate(gives, (1, 0), (7, 0), label, "offset points", va="bottom", color=FAINT, size=9)
        axes.set(xlim=(0, 1.75 * max(rates)), xticks=[])
        axes.tick_params(length=0, labelcolor=INK)
        axes.spines[:].set_visible(False)
        figure.suptitle("Documents a second on one core", x=0.01, ha="left", color=INK, size=13, weight="bold")
        conditions = f"{table.caption}; {result.machine.partition(';')[0]}"
        figure.supxlabel(conditions, x=0.01, ha="left", color=FAINT, size=8.5)
        figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None)
