"""Real Kafka and Redis servers on loopback, for tests, `make stack`, `make chaos` and benchmarks.

They run in containers where a Docker engine answers, and as local processes otherwise or with `TEST_SERVERS=native`.
Each is a context manager that starts on entry and leaves no process or file behind.
"""

from servers.certificates import Certificates
from servers.kafka_server import KafkaServer, SecuredKafkaServer
from servers.programs import ServerMissing
from servers.proxy import Proxy
from servers.redis_server import RedisCluster, RedisSentinel, RedisServer
from servers.waiting import free_port, wait_until

__all__ = [
    "Certificates",
    "KafkaServer",
    "Proxy",
    "RedisCluster",
    "RedisSentinel",
    "RedisServer",
    "SecuredKafkaServer",
    "ServerMissing",
    "free_port",
    "wait_until",
]
