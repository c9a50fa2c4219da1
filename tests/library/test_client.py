"""`Client` and `Subscriber`."""

import json
from itertools import islice

import pytest

from streamtfidf import Client, Subscriber
from streamtfidf.broker.sender import send_messages
from streamtfidf.errors import BadQuery, NoSuchCorpus, UnknownDocument
from streamtfidf.library.events import DeletedEvent, DuplicateEvent, VectorEvent
from tests.cli.stories import counted, in_memory
from tests.worker.driving import Running, doc, send


@pytest.fixture
def stories(kafka_server, redis_server):
    return counted(kafka_server, redis_server)


def test_a_client_weighs_under_the_stored_settings(stories):
    corpus = in_memory()
    with Client(stories.redis_url, stories.corpus) as client:
        assert client.stats().documents == 3
        assert client.weights("Ferries", "absent") == corpus.weights("Ferries", "absent")
        vector = client.vector("storms, storms and quays", title="Ferry")
        assert vector == pytest.approx(corpus.vector("storms, storms and quays", title="Ferry"))
        assert list(client.keywords("storms and quays", 2, title="Ferry")) == ["ferri", "and"]
        assert client.vector("quays", hashed=True) == corpus.vector("quays", hashed=True) != {}
        assert {term: weight.df for term, weight in client.weights("Storms quay").items()} == {"storm": 3, "quay": 2}
        assert client.vector("") == client.weights() == {}


def test_a_client_says_when_there_is_no_corpus(redis_server):
    with Client(redis_server.url, "absent") as client:
        for ask in (client.stats, client.live, lambda: client.vector("fog")):
            with pytest.raises(NoSuchCorpus, match="absent"):
                ask()


def test_a_client_and_a_subscriber_follow_a_running_worker(settings):
    settings = settings(partitions=1, scope="tenant")
    running = Running(settings)
    try:
        running.ready()
        with Client(settings.redis_url, settings.corpus) as client, Subscriber(**settings.group("kafka")) as subscriber:
            events = iter(subscriber)
            assert len(client.live()) == 0
            send(settings, doc("a", "fog", tenant="x"), doc("b", "fog", tenant="y"))
            assert [(event.id, event.scope) for event in islice(events, 2)] == [("a", "x"), ("b", "y")]
            assert client.weights("fog")["fog"].df == 2
            assert [match.id for match in client.live().search("fog", scope="y")] == ["b"]
            with pytest.raises(BadQuery, match="needs a scope"):
                client.live().search("fog")
            with pytest.raises(UnknownDocument):
                client.live().similar(id="a", scope="y")
    finally:
        running.stop()


def test_a_subscriber_yields_typed_events_from_both_topics(stories):
    with Subscriber(follow=False, **stories.group("kafka")) as subscriber:
        events = {(type(event), event.id): event for event in subscriber}
    assert events.keys() == {*((VectorEvent, id) for id in "abcd"), (DuplicateEvent, "b"), (DeletedEvent, "d")}
    assert events[VectorEvent, "a"].kept == {"link": "/a"}
    assert events[DuplicateEvent, "b"].matches[0].title == "Ferries halted"


def test_original_follows_the_latest_links_past_foreign_records(kafka_settings, caplog):
    settings = kafka_settings(partitions=1)
    links = [("b", 2, "a"), ("c", 3, "b"), ("d", 4, "a"), ("d", 6, None), ("d", 5, "a"), ("x", 7, "y"), ("y", 8, "x")]
    base = {"type": "vector", "documents": 1, "keywords": []}
    values = [json.dumps(base | {"id": id, "seq": seq, "duplicate_of": of}).encode() for id, seq, of in links]
    topic = settings.output_topic
    send_messages(settings, [(topic, b"k", value, []) for value in [b"\xff", b'{"a":"\xff"}', *values]], None, topic)
    with Subscriber(follow=False, **settings.group("kafka")) as subscriber:
        assert len(list(subscriber)) == len(links)
        assert [subscriber.original(id) for id in "cadx"] == ["a", "a", "d", "y"]
    assert caplog.text.count("is not an event") == 2
