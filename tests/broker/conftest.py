import pytest

from servers import KafkaServer, Proxy
from streamtfidf.broker.kafka_broker import KafkaBroker


@pytest.fixture
def make_broker():
    made = []
    yield lambda settings: made.append(KafkaBroker(settings)) or made[-1]
    for broker in made:
        broker.close()


@pytest.fixture(scope="module")
def own_kafka():
    """A broker that a module may stall and restart, and the proxy in front of it."""
    properties = {"log.cleaner.backoff.ms": 100, "log.initial.task.delay.ms": 100, "auto.create.topics.enable": "true"}
    properties["socket.request.max.bytes"] = 1_046_528  # The cap of Azure Event Hubs.
    with Proxy() as proxy, KafkaServer(properties, proxy=proxy) as server:
        yield server, proxy
