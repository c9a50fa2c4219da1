"""Rewrites the generated blocks of the docs from stored results."""

import re

from benchmarks.results import Median, Table

PAGES = ("performance.md", "tuning.md")
BLOCK = re.compile(r"(<!-- bench:(\w+) -->\n).*?(<!-- /bench -->)", re.DOTALL)
NOT_RUN = "Not measured yet."


def rewritten(page, results):
    """Returns a page with each block filled by a section's tables, the figures for it, or the runs' `conditions`."""
    figures = [figure for result in results.values() for figure in result.figures]

    def fill(block):
        name = block[2]
        if name == "conditions":
            parts = _conditions(results)
        elif name in results:
            parts = list(map(markdown, results[name].tables))
        else:
            gathered = [figure for figure in figures if figure.block == name]
            parts = [markdown(figures_table(gathered))] if gathered else []
        return block[1] + "\n\n".join(parts or [NOT_RUN]) + "\n" + block[3]

    return BLOCK.sub(fill, page)


def markdown(table):
    numeric = [any(isinstance(row[i], int | float) for row in table.rows) for i in range(len(table.columns))]
    head, *body = (f"| {' | '.join(map(shown, line))} |" for line in [table.columns, *table.rows])
    rule = "".join("|--:" if right else "|---" for right in numeric) + "|"
    caption = f"{table.caption}:\n\n" if table.caption else ""
    return caption + "\n".join([head, rule, *body])


def shown(cell, unit=""):
    """Measurements get three significant digits, and medians their spread."""
    if isinstance(cell, Median) and cell.spread is not None:
        return f"{shown(float(cell), unit)}±{cell.spread:.0%}"
    if isinstance(cell, float):
        return (f"{float(f'{cell:.3g}'):,.0f}" if abs(cell) >= 99.95 else f"{cell:#.3g}") + unit
    return "–" if cell is None else f"{cell:,}{unit}" if isinstance(cell, int) else cell.replace("|", r"\|")


def targets_table(targets):
    rows = []
    for target in targets:
        sign, bound = ("≤", target.at_most) if target.at_least is None else ("≥", target.at_least)
        verdict = "met" if target.met else "**missed**"
        rows.append([target.what, shown(target.value, target.unit), f"{sign} {bound:.3g}{target.unit}", verdict])
    met = sum(target.met for target in targets)
    return Table(f"{met} of {len(targets)} targets are met", ["", "Measured", "Target", ""], rows)


def figures_table(figures):
    return Table("", ["", "Measured"], [[figure.what, shown(figure.value, figure.unit)] for figure in figures])


def _conditions(results):
    machines = dict.fromkeys(result.machine for result in results.values())
    commands = dict.fromkeys(result.command for result in results.values())
    return [*(f"{machine}." for machine in machines), *(f"```sh\n{command}\n```" for command in commands)]
