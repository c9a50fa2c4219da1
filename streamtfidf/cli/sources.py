"""Where settings come from: flags beat the environment, which beats the file."""

import argparse
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from streamtfidf.errors import SettingError
from streamtfidf.settings import Option, Settings, flag
from streamtfidf.settings.declaration import SKLEARN

PREFIX = "STREAMTFIDF_"
FROM_FILE = "_file"  # after a secret's name: the value is a file that holds it


def add_flags(parser: argparse.ArgumentParser, groups: Sequence[str]) -> None:
    parser.add_argument("--config", metavar="FILE", help="a TOML file of settings")
    sections = {group: parser.add_argument_group(f"{group} settings") for group in (*groups, "logging")}
    for name, option in _options(groups).items():
        section, default = sections[option.group], getattr(Settings, name)
        explained = option.help + (f" (default {shown_default(name)})" if default else "")
        if isinstance(default, bool):
            section.add_argument(flag(name), action=argparse.BooleanOptionalAction, help=explained)
        else:
            action = "append" if isinstance(default, tuple) else "store"
            section.add_argument(flag(name), action=action, metavar=option.metavar, help=explained)
        if option.secret:
            section.add_argument(flag(name + FROM_FILE), metavar="FILE", help="the same, read from a file")


def shown_default(name: str) -> str:
    default = getattr(Settings, name)
    if Settings.options()[name].metavar == "DURATION":
        return f"{default:g}s"
    return ",".join(default) if isinstance(default, tuple) else str(default)


def resolve(arguments: argparse.Namespace, groups: Sequence[str], environment: Mapping[str, str]) -> Settings:
    path = arguments.config or environment.get(PREFIX + "CONFIG")
    variables = {
        name.removeprefix(PREFIX).lower(): v for name, v in environment.items() if name.startswith(PREFIX) and v
    }
    given: dict[str, Any] = {}
    for source in (_read_config(path) if path else {}, variables, vars(arguments)):
        layer = {}
        for name, option in _options(groups).items():
            if source.get(name) is not None:
                layer[name] = source[name]
            elif option.secret and source.get(name + FROM_FILE):
                layer[name] = _read(source[name + FROM_FILE], flag(name + FROM_FILE)).rstrip("\r\n")
        given = {**given, **layer} if not _turns_on_sklearn(layer) else {**given, **SKLEARN, **layer}
    return Settings.of(given)


def _turns_on_sklearn(layer: Mapping[str, Any]) -> bool:
    """The switch stands for three settings at its own level, so it beats those of a weaker source."""
    return "sklearn" in layer and Settings(sklearn=layer["sklearn"]).sklearn


def _options(groups: Sequence[str]) -> dict[str, Option]:
    return {name: option for name, option in Settings.options().items() if option.group in (*groups, "logging")}


def _read(path: Any, setting: str) -> str:
    try:
        return Path(str(path)).read_text("utf-8-sig")
    except OSError as error:
        raise SettingError(f"{setting}: cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise SettingError(f"{setting}: {path} is not UTF-8") from None


def _read_config(path: str) -> dict[str, Any]:
    try:
        config = {key.replace("-", "_").lower(): value for key, value in tomllib.loads(_read(path, "--config")).items()}
    except tomllib.TOMLDecodeError as error:
        raise SettingError(f"--config: {path} is not valid TOML: {error}") from None
    secret_files = {name + FROM_FILE for name, option in Settings.options().items() if option.secret}
    try:
        Settings.of(dict.fromkeys(config.keys() - secret_files))
    except SettingError as error:
        raise SettingError(f"{path}: {error}") from None
    return config
