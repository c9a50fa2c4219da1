"""What is known about one setting."""

from collections.abc import Callable
from dataclasses import field
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class Option(NamedTuple):
    group: str
    parse: Callable[[Any], Any]  # takes the value as typed or as already parsed; raises ValueError
    metavar: str
    help: str
    secret: bool


def option(default: T, group: str, parse: Callable[[Any], T], metavar: str, help: str, secret: bool = False) -> T:
    return field(default=default, repr=not secret, metadata={"option": Option(group, parse, metavar, help, secret)})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
