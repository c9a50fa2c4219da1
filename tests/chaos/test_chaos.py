import copy

import pytest

from servers.programs import KAFKA_VERSIONS
from streamtfidf.settings import Settings
from tests.chaos.checker import check
from tests.chaos.faults import FAULTS
from tests.chaos.run import run_chaos
from tests.chaos.stream import make_stream
from tests.reference_stories import StoryReference


def test_each_kind_of_fault_once(tmp_path):
    run_chaos(tmp_path, documents=3000, faults=len(FAULTS), seed=0, kafka_version=KAFKA_VERSIONS[-1])


@pytest.fixture(scope="module")
def faultless():
    settings = Settings(match="cosine", stories=True, surge=2)
    records, reference = make_stream(150, seed=0), StoryReference(settings)
    events = [event | {"seq": reference.seq} for record in records for event in reference.take(record)]
    events = [event | {"story": str(event["story"])} if "story" in event else event for event in events]
    for surge in (event for event in events if event["type"] == "surge"):
        surge["keywords"] = [term for term, _ in surge["keywords"].most_common(5)]
    outcome = settings, records, events, dict(reference.df), len(reference.live)
    check(*outcome)
    return outcome


def hide_an_alert(events, df):
    alert = next(event for event in events if event["type"] == "duplicate")
    events[events.index(alert) - 1]["duplicate_of"] = None
    events.remove(alert)


BREACHES = {
    "lack an event": lambda events, df: events.pop(0),
    "published twice": lambda events, df: events.append(events[5]),
    "event too many": lambda events, df: events.append(events[0] | {"seq": 9999}),
    "weights": lambda events, df: events[0]["vector"].update(d0=0.9),
    "wrong matches": hide_an_alert,
    "story_size of": lambda events, df: events[0].update(story_size=99),
    "df in Redis": lambda events, df: df.update(w0=df["w0"] + 1),
}


@pytest.mark.parametrize("complaint", BREACHES)
def test_the_checker_notices(complaint, faultless):
    settings, records, events, df, documents = copy.deepcopy(faultless)
    BREACHES[complaint](events, df)
    with pytest.raises(AssertionError, match=complaint):
        check(settings, records, events, df, documents)
