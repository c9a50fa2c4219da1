"""Follows the guides that use commands, as a reader would. Every command runs, and must print what the guide shows."""

import doctest
import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from servers import free_port
from servers.service import Service
from streamtfidf.broker.group import group_lag
from streamtfidf.cli.entry import build_parser
from streamtfidf.cli.sources import resolve
from tests.cli.driving import call

ROOT = Path(__file__).parent.parent
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


class Terminal:
    """Runs streamtfidf's short commands in this process, and anything else in a shell."""

    def __init__(self, monkeypatch, running):
        self._monkeypatch, self._running, self._worker = monkeypatch, running, None

    def run(self, line):
        if exported := re.fullmatch(r"export (\w+)=(?:\$\((.*)\)|(.*))", line):
            self._monkeypatch.setenv(exported[1], exported[3] or self.run(exported[2]).strip())
            return ""
        program, *words = shlex.split(line)
        if words[-1] == "&":
            service = Service([sys.executable, "-m", program, *words[:-1]], Path(f"{words[0]}.log"))
            self._running.enter_context(service).ready()
            self._worker = self._worker or service
            return ""
        if program != "streamtfidf":
            line = line.replace("8080", os.environ["STREAMTFIDF_PORT"])
            return subprocess.run(line, shell=True, capture_output=True, text=True, check=True).stdout
        ran = call(*words, terminal=True)
        assert ran.status == 0, ran.err
        if words[0] in ("feed", "backfill"):
            settings = resolve(build_parser().parse_args(["run"]), ("redis", "kafka"), os.environ)
            self._worker.wait_for(lambda: not any(p.lag for p in group_lag(settings).values()), "it had caught up")
        return ran.out


@pytest.mark.parametrize("guide", ["helpdesk", "tables"])
def test_a_guide_can_be_followed(guide, request, monkeypatch, tmp_path):
    page = (ROOT / "docs" / f"{guide}.md").read_text()
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    if "make servers" in page:
        monkeypatch.setenv("STREAMTFIDF_BOOTSTRAP_SERVER", request.getfixturevalue("kafka_server").address)
        monkeypatch.setenv("STREAMTFIDF_REDIS_URL", request.getfixturevalue("redis_server").url)
        for name in ("PORT", "METRICS_PORT"):
            monkeypatch.setenv(f"STREAMTFIDF_{name}", str(free_port()))

    steps = "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL)).split("$ ")[1:]
    wrong = []
    with ExitStack() as running:
        terminal = Terminal(monkeypatch, running)
        for line, _, shown in (step.partition("\n") for step in steps):
            printed = terminal.run(line)
            if not doctest.OutputChecker().check_output(shown, printed, LOOSELY):
                wrong.append(f"$ {line}\n{printed}")
    assert len(steps) > 2
    assert not wrong, "\n".join(["The guide shows something else for:", *wrong])
