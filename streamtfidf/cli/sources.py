"""Where settings come from: flags beat the environment, which beats the file."""

import argparse
import logging
import tomllib
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from streamtfidf.errors import SettingError
from streamtfidf.settings import Option, Settings, flag
from streamtfidf.settings.declaration import SKLEARN

PREFIX = "STREAMTFIDF_"
FROM_FILE = "_file"  # after a secret's name: the value is a file that holds it
log = logging.getLogger(__name__)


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
    return Settings.of(given_settings(arguments, groups, environment))


def given_settings(
    arguments: argparse.Namespace, groups: Sequence[str], environment: Mapping[str, str]
) -> dict[str, Any]:
    """The settings that a flag, a variable or the file names, parsed."""
    path = arguments.config or environment.get(PREFIX + "CONFIG")
    sources: list[tuple[Mapping[str, Any], Callable[[str], str]]] = [
        (_read_config(path) if path else {}, lambda name: f"{name} in {path}"),
        (_variables(environment), lambda name: PREFIX + name.upper()),
        (vars(arguments), flag),
    ]
    given: dict[str, tuple[Any, str, int]] = {}  # the value, what its source calls it, and that source's strength
    for strength, (source, called) in enumerate(sources):
        for name, option in _options(groups).items():
            if source.get(name) is not None:
                given[name] = source[name], called(name), strength
            elif option.secret and source.get(name + FROM_FILE):
                label = called(name + FROM_FILE)
                given[name] = _read(source[name + FROM_FILE], label).rstrip("\r\n"), label, strength
    values = {name: Settings.parsed(name, value, label) for name, (value, label, _) in given.items()}
    if values.get("sklearn"):  # It stands for three settings at its own level, so it beats those of a weaker source.
        values |= {name: SKLEARN[name] for name in SKLEARN.keys() & given if given[name][2] < given["sklearn"][2]}
    return values


def _variables(environment: Mapping[str, str]) -> dict[str, str]:
    """An unknown name is no error, as Kubernetes and Compose set some of their own with this prefix."""
    variables = {
        name.removeprefix(PREFIX).lower(): v for name, v in environment.items() if name.startswith(PREFIX) and v
    }
    known = {*Settings.options(), *_secret_files(), "config"}
    for name in sorted(variables.keys() - known):
        for close in get_close_matches(name, known, 1, cutoff=0.85):
            log.warning("%s is not a setting; did you mean %s?", PREFIX + name.upper(), PREFIX + close.upper())
    return variables


def _secret_files() -> set[str]:
    return {name + FROM_FILE for name, option in Settings.options().items() if option.secret}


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
    for name, value in config.items():
        if isinstance(value, dict) and name != "kafka_option":
            raise SettingError(f"{path}: [{name}] is a table, but settings go at the top level")
    try:
        Settings.of(dict.fromkeys(config.keys() - _secret_files()))
    except SettingError as error:
        raise SettingError(f"{path}: {error}") from None
    return config
