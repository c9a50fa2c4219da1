"""The Dockerfile's own commands, run outside a container with its folders moved into a temporary one."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from string import Template

import pytest

from servers import ServerMissing, free_port
from servers.programs import ROOT
from servers.service import SAMPLE, Service, variables
from streamtfidf.compiled.cache import cache_root
from tests.operations.material import json_lines, records_of


class Image:
    """Root builds it and the Dockerfile's user runs it. Anyone else does both, and gives up the right to write."""

    def __init__(self, root):
        self.root = root
        text = (ROOT / "deploy" / "Dockerfile").read_text().replace("\\\n", "")
        text = re.sub(r"(?<=[ =])/(?=opt/|src\b|var/)", f"{root}/", text)
        self._lines = [line.split(" ", 1) for line in text.splitlines() if line and not line.startswith("#")]
        self._owner = [int(number) for number in self._only("USER").split(":")]
        self.as_user = {}
        if os.geteuid() == 0:
            self.as_user = {"user": self._owner[0], "group": self._owner[1], "extra_groups": []}
        pairs = (pair.split("=", 1) for pair in shlex.split(self._only("ENV")))
        self.environment = {name: Template(value).substitute(PATH=os.defpath) for name, value in pairs}
        self.environment |= {"HOME": "/nonexistent", "NUMBA_BOUNDSCHECK": os.environ.get("NUMBA_BOUNDSCHECK", "")}
        self.environment = {name: value for name, value in self.environment.items() if value}
        self.entrypoint, self.arguments = json.loads(self._only("ENTRYPOINT")), json.loads(self._only("CMD"))

    def build(self):
        folder, base = Path(self._only("WORKDIR")), self.root / "bin"
        folder.mkdir()
        base.mkdir()
        (base / "python").symlink_to(self._python())
        for word, rest in self._lines:
            if word == "COPY" and not rest.startswith("--from"):
                *sources, target = rest.split()
                for source in sources:
                    (shutil.copytree if (ROOT / source).is_dir() else shutil.copy)(ROOT / source, folder / target)
            elif word == "RUN":
                script = rest if self.as_user else re.sub(r" -[og] \d+", "", rest)
                path = {"PATH": f"{base}:{os.defpath}"}
                subprocess.run(["sh", "-c", script], cwd=folder, env=os.environ | path, umask=0o022, check=True)
        shutil.rmtree(folder)  # The last stage has no source.
        subprocess.run(["chmod", "-R", "a-w", self.root / "opt"], check=True)

    def borrow_kernels(self):
        """Spares the compile where the checkout has done it."""
        cache = Path(self.environment["NUMBA_CACHE_DIR"])
        for found in cache_root().glob("*"):
            shutil.copytree(found, cache / "streamtfidf" / found.name)
        if self.as_user:
            subprocess.run(["chown", "-R", self._only("USER"), *cache.iterdir()], check=False)

    def run(self, *command, settings=None, input=""):
        options = {"env": self.environment | variables(settings or {}), "cwd": self.root, **self.as_user}
        return subprocess.run(command, input=input, capture_output=True, text=True, **options)

    def _only(self, instruction):
        [rest] = [rest for word, rest in self._lines if word == instruction]
        return rest

    def _python(self):
        probe = "import ensurepip, sys; assert sys.version_info >= (3, 11)"
        for python in (os.path.realpath(sys.executable), "/usr/bin/python3"):
            if self.run("sh", "-c", shlex.join([python, "-c", probe])).returncode == 0:
                return python
        raise ServerMissing("this needs a Python that an unprivileged user can run (apt-get install python3-venv)")


@pytest.fixture(scope="module")
def image():
    with tempfile.TemporaryDirectory(prefix="streamtfidf-image-") as root:
        os.chmod(root, 0o755)
        image = Image(Path(root).resolve())
        image.build()
        image.borrow_kernels()
        yield image


def test_its_user_is_not_root_and_can_write_only_the_cache(image):
    assert image.run("id", "-u").stdout.strip() != "0"
    assert image.run("find", image.root / "opt", "!", "-type", "l", "-writable").stdout == ""
    assert image.run("touch", f"{image.environment['NUMBA_CACHE_DIR']}/probe").returncode == 0


def test_scan_and_the_start_command_give_the_same_alerts(image, plain):
    scanned = image.run(*image.entrypoint, "scan", input=SAMPLE.read_text())
    assert scanned.returncode == 0, scanned.stderr
    alerts = [event["id"] for event in json_lines(scanned.stdout) if event["type"] == "duplicate"]

    settings = plain | {"partitions": 1, "metrics_host": "127.0.0.1", "metrics_port": free_port()}
    options = {"env": image.environment | variables(settings), **image.as_user}
    with Service(image.entrypoint + image.arguments, image.root / "worker.log", **options) as worker:
        worker.ready()
        assert image.run(*image.entrypoint, "feed", settings=settings, input=SAMPLE.read_text()).returncode == 0
        worker.has_counted(len(SAMPLE.read_text().splitlines()))
        assert worker.stop() == 0
        assert "cannot write" not in worker.output + scanned.stderr
    published = [r.key.decode() for r in records_of(plain, "output_topic") if ("type", b"duplicate") in r.headers]
    assert published == alerts != []
    assert image.run(*image.entrypoint, "doctor", settings=settings | {"window": 1000}).returncode == 0
