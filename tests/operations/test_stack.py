import re
import socket
import subprocess
import sys

from servers.programs import ROOT, kafka_jars, redis_program, use_docker
from servers.service import Service, environment
from tests.operations.material import MANUAL


def test_the_printed_commands_work_and_nothing_outlives_it(tmp_path):
    if not use_docker():  # These skip the test where the servers cannot be had.
        kafka_jars()
        redis_program("redis-server")
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    variables = environment({}) | {"PYTHONPATH": str(ROOT), "TMPDIR": str(scratch)}
    with Service([sys.executable, "-m", "servers.stack"], tmp_path / "stack.log", env=variables) as stack:
        printed = stack.wait_for(
            lambda: re.search(r"(export PATH=.*)New alerts", stack.output, re.DOTALL), "it was up"
        )[1]
        assert "shared: " in stack.output
        # The manual's commands too. Its dlq has no letters here.
        documented = re.findall(r"^streamtfidf (?:doctor|dlq).*", MANUAL, re.MULTILINE)
        script = "\n".join([printed, *documented])
        done = subprocess.run(["sh", "-ec", script], env=variables, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        stack.wait_for(lambda: "shared: " in stack.output.partition("New alerts")[2], "the new alert")

        ports = set(re.findall(r"127\.0\.0\.1:(\d+)", stack.output))
        assert stack.stop() == 0
    assert len(ports) == 4
    for port in ports:
        with socket.socket() as probe:
            assert probe.connect_ex(("127.0.0.1", int(port)))
    assert not list(scratch.glob("streamtfidf-*"))
