"""Fetch every server's program ahead of the tests, and print where each is."""

import sys

from tests.servers.programs import CONDA_BUILDS, ServerMissing, kafka_jars, redis_program

try:
    print(kafka_jars(), *map(redis_program, ["redis-server", *CONDA_BUILDS]), sep="\n")
except ServerMissing as missing:
    sys.exit(str(missing))
