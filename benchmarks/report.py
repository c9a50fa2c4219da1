"""Rewrites the generated blocks of the docs from stored results."""

import re

from benchmarks.results import Table

PAGES = ("performance.md", "tuning.md")
BLOCK = re.compile(r"(<!-- bench:(\w+) -->\n).*?(<!-- /bench -->)", re.DOTALL)
NOT_RUN = "Not measured yet."


def rewritten(page, results):
    """A page's text with each block filled: a section's tables, all `targets`, or the `conditions` of each run."""

    def fill(block):
        name = block[2]
        if name == "targets":
            parts = _targets(results)
        elif name == "conditions":
            parts = _conditions(results)
        else:
            parts = list(map(markdown, results[name].tables)) if name in results else []
        return block[1] + "\n\n".join(parts or [NOT_RUN]) + "\n" + block[3]

    return BLOCK.sub(fill, page)


def markdown(table):
    numeric = [any(isinstance(row[i], int | float) for row in table.rows) for i in range(len(table.columns))]
    lines = [table.columns, ["--:" if right else "---" for right in numeric], *table.rows]
    return f"{table.caption}:\n\n" + "\n".join(f"| {' | '.join(map(shown, line))} |" for line in lines)


def shown(cell):
    """Fractions get three significant digits."""
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 99.95 else f"{cell:#.3g}"
    return "–" if cell is None else f"{cell:,}" if isinstance(cell, int) else cell.replace("|", r"\|")


def targets_table(targets):
    rows = []
    for target in targets:
        sign, bound = ("≤", target.at_most) if target.at_least is None else ("≥", target.at_least)
        verdict = "met" if target.met else "**missed**"
        rows.append([target.what, shown(target.value) + target.unit, f"{sign} {bound:.3g}{target.unit}", verdict])
    met = sum(target.met for target in targets)
    return Table(f"{met} of {len(targets)} targets are met", ["", "Measured", "Target", ""], rows)


def _targets(results):
    targets = [target for result in results.values() for target in result.targets]
    return [markdown(targets_table(targets))] if targets else []


def _conditions(results):
    runs = {}
    for name, result in results.items():
        runs.setdefault(result.machine, {}).setdefault(result.command, []).append(name)
    parts = []
    for machine, commands in runs.items():
        parts.append(f"{machine}.")
        parts += [f"```sh\n# {', '.join(names)}\n{command}\n```" for command, names in commands.items()]
    return parts
