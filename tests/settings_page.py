"""Writes docs/settings.md from the declarations."""

from itertools import groupby
from pathlib import Path

from streamtfidf.cli.commands import COMMANDS
from streamtfidf.cli.sources import shown_default
from streamtfidf.settings import Settings, flag

PAGE = Path(__file__).parent.parent / "docs" / "settings.md"
INTRODUCTION = """# Settings

A setting such as `--max-age` is also the variable `STREAMTFIDF_MAX_AGE`, the key `max_age` in the TOML file that
`--config` names, and a keyword in the library. A flag beats a variable, which beats the file. A secret (marked †) can
be read from a file, as in `--sasl-password-file` or `STREAMTFIDF_SASL_PASSWORD_FILE`. Durations look like `90s`,
`1h30m` or `7d`; a plain number in the file or the library is seconds. Flags that take a list can be repeated.

## Commands

`streamtfidf COMMAND --help` also lists a command's own arguments. Results are JSON when piped. The exit status is 1
after a failure or a refused record, and 2 for a wrong setting.

| Command | Does | Takes the settings for |
|---|---|---|"""


def page():
    lines = [INTRODUCTION]
    lines += [f"| `{name}` | {command.help} | {', '.join(command.groups)} |" for name, command in COMMANDS.items()]
    for group, options in groupby(Settings.options().items(), lambda item: item[1].group):
        lines += ["", f"## {group}", "", "| Flag | Default | Meaning |", "|---|---|---|"]
        for name, option in options:
            default = f"`{shown_default(name)}`" if getattr(Settings, name) else ""
            usage = f"{flag(name)} {option.metavar}".strip()
            lines.append(f"| `{usage}`{' †' * option.secret} | {default} | {option.help} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
