"""Fetch every server's program ahead of the tests, and print where each is."""

import sys

from servers.programs import CONDA_BUILDS, KAFKA_VERSIONS, ServerMissing, compose_command, kafka_jars, redis_program

try:
    print(*map(kafka_jars, KAFKA_VERSIONS), sep="\n")
    print(*map(redis_program, ["redis-server", *CONDA_BUILDS]), " ".join(compose_command()), sep="\n")
except ServerMissing as missing:
    sys.exit(str(missing))
