"""Where the servers' programs come from. Downloads are kept in `.servers/`."""

import functools
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = ROOT / ".servers"
# Workers take another path from Kafka 4.3 on, so one release from each side is tested. The first is the default.
KAFKA_VERSIONS = ("4.2.1", "4.3.2")
CONDA_BUILDS = {"redis8": ("redis-server>=8", "redis-server"), "valkey": ("valkey-server", "valkey-server")}


class ServerMissing(Exception):
    """A server cannot be had on this machine. The message says how to get it."""


@functools.cache
def use_docker():
    if os.environ.get("TEST_SERVERS") == "native" or not shutil.which("docker"):
        return False
    try:
        return subprocess.run(["docker", "info"], capture_output=True, timeout=15).returncode == 0
    except subprocess.TimeoutExpired:
        return False


def kafka_jars(version=KAFKA_VERSIONS[0]):
    """The folder of the broker's jars, which Maven fetches the first time."""
    advice = "Kafka needs Docker, or Java 17 or later and Maven (apt-get install default-jre-headless maven)"
    if _java_version() < 17:
        raise ServerMissing(advice)
    pom = Path(__file__).with_name("pom.xml")
    jars = CACHE / f"kafka-{version}-{hashlib.sha256(pom.read_bytes()).hexdigest()[:8]}"
    if not jars.exists():
        CACHE.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            copy = ["dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={scratch}/jars"]
            copy.append(f"-Dkafka.version={version}")
            _fetch(["mvn", "--batch-mode", "--quiet", "--file", shutil.copy(pom, scratch), *copy], advice)
            if not jars.exists():  # Another test run may have been quicker.
                Path(scratch, "jars").rename(jars)
    return jars


def redis_program(binary):
    """The path of `redis8` or `valkey`, which micromamba fetches the first time, or of any program on the PATH."""
    if binary not in CONDA_BUILDS:
        if found := shutil.which(binary):
            return found
        raise ServerMissing(f"Redis needs {binary} on the PATH (apt-get install redis-server, or brew install redis)")
    return _from_conda(binary, *CONDA_BUILDS[binary])


def compose_command():
    """Docker Compose, which can check a file without an engine."""
    if shutil.which("docker") and not _failure_of(("docker", "compose", "version")):
        return ["docker", "compose"]
    return [_from_conda("docker-compose", "docker-compose", "docker-compose")]


def promtool():
    if found := shutil.which("promtool") or shutil.which("promtool", path=CACHE / "promtool"):
        return found
    raise ServerMissing("the alert rules are checked with promtool, which comes with Prometheus")


def _from_conda(binary, package, name):
    program = CACHE / binary / "bin" / name
    if not program.exists():
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(CACHE / binary)]
        _fetch([*create, "--override-channels", "--channel", "conda-forge", package], f"{binary} needs micromamba")
    return str(program)


def _java_version():
    if not shutil.which("java"):
        return 0
    found = re.search(r'version "(\d+)', subprocess.run(["java", "-version"], capture_output=True, text=True).stderr)
    return int(found[1]) if found else 0


@functools.cache
def _failure_of(command):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return done.returncode and (done.stdout.strip().partition("\n")[0] or f"status {done.returncode}")


def _fetch(command, advice):
    if not shutil.which(command[0]):
        raise ServerMissing(advice)
    if failure := _failure_of(tuple(command)):
        raise ServerMissing(f"{advice}, and {command[0]} failed: {failure}")
