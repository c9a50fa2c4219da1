"""Subscribers that share a group, and resume where it stopped."""

import json
from itertools import islice

import pytest

from servers import wait_until
from streamtfidf import Subscriber
from streamtfidf.broker.reader import GroupReader
from streamtfidf.broker.sender import send_messages
from streamtfidf.errors import SettingError


def publish(settings, numbers):
    events = [{"type": "deleted", "id": str(number), "seq": number, "documents": 0} for number in numbers]
    messages = [(settings.output_topic, each["id"].encode(), json.dumps(each).encode(), []) for each in events]
    send_messages(settings, messages, None, settings.output_topic)


def subscribe(settings, **options):
    return Subscriber(**{"group_id": f"{settings.corpus}-feed", "follow": False, **options}, **settings.group("kafka"))


def test_a_group_resumes_after_the_last_event_that_it_committed(kafka_settings):
    settings = kafka_settings()
    publish(settings, range(30))
    with subscribe(settings) as events:
        dealt_with = [event.seq for event in islice(events, 10)]
        assert events.commit()
        assert len(list(islice(events, 5))) == 5
    with subscribe(settings) as events:
        dealt_with += [event.seq for event in events]
        assert events.commit()
    assert sorted(dealt_with) == list(range(30))
    publish(settings, [30])
    with subscribe(settings, from_end=True) as events:
        assert [event.seq for event in events] == [30]


def test_a_new_group_that_starts_from_the_end_misses_nothing_afterwards(kafka_settings):
    settings = kafka_settings()
    publish(settings, range(5))
    with subscribe(settings, from_end=True) as events:
        assert (list(events), events.commit()) == ([], True)
    publish(settings, range(5, 15))
    with subscribe(settings, from_end=True) as events:
        assert sorted(event.seq for event in events) == list(range(5, 15))


def test_the_members_of_a_group_share_its_partitions(kafka_settings):
    settings = kafka_settings(kafka_option={"heartbeat_interval_ms": 100})
    publish(settings, [])
    first, second = (GroupReader(settings, [settings.output_topic], settings.corpus, False, True) for _ in range(2))
    with first, second:
        keys = [[], []]

        def poll_both():
            for reader, taken in zip((first, second), keys, strict=True):
                taken += [int(record.key) for record in reader.poll(0.01)]

        wait_until(lambda: poll_both() or (first.commit() and second.commit()), what="both to have joined")
        publish(settings, range(30))
        wait_until(lambda: poll_both() or len(keys[0] + keys[1]) >= 30, interval=0)
    assert all(keys) and sorted(keys[0] + keys[1]) == list(range(30))


def test_committing_needs_a_group_that_is_not_the_workers(kafka_settings):
    settings = kafka_settings()
    publish(settings, [])
    with pytest.raises(SettingError, match="the workers'"):
        subscribe(settings, group_id="streamtfidf-default")
    with subscribe(settings, group_id=None) as events, pytest.raises(SettingError, match="group_id"):
        events.commit()
