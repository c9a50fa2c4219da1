import pytest

from streamtfidf.state.journal import Journal
from streamtfidf.state.replica import Replica
from tests.state.writing import Writer, replayed
from tests.worker.driving import doc


def test_a_trickle_is_merged_into_one_entry(redis_settings):
    writer = Writer(redis_settings())
    for n in range(300):
        writer.write(doc(f"d{n % 200}", f"word{n}"))
    for _ in range(3):
        writer.compact(100)
    assert [(header.seq, header.documents, header.removals) for header in writer.headers()] == [(300, 200, 0)]
    assert replayed(redis_settings()).engine.live_seqs().tolist() == list(range(101, 301))


def test_a_replay_that_has_read_a_document_still_finds_its_removal_after_a_pass(redis_settings, monkeypatch):
    monkeypatch.setattr("streamtfidf.state.compaction.ENTRY_BYTES", 1)
    writer = Writer(redis_settings())
    writer.write(doc("a", "dam"))
    writer.write(doc("b", "quay"))
    writer.write(doc("c", "pier"), *({"id": id, "deleted": True} for id in "ac"))
    writer.compact(100)
    writer.compactor.step(writer.now + 100)  # The mark moves to the head, and its pass has yet to begin.
    replica = Replica(redis_settings(), Journal(redis_settings()))
    assert not replica.step("head", 1) and replica.engine.live_seqs().tolist() == [1]
    writer.compact(100)
    assert [header.documents for header in writer.headers()] == [0, 1, 0]
    assert replica.step("head") and (replica.engine.live_seqs().tolist(), replica.replays) == ([2], 1)


@pytest.fixture
def flood(redis_settings, monkeypatch):
    """Each call passes 200 documents and a little over a second through a window of 1,000."""
    monkeypatch.setattr("streamtfidf.state.compaction.EARLY_REMOVALS", 10)
    monkeypatch.setattr("streamtfidf.state.compaction.ENTRY_BYTES", 1)
    monkeypatch.setattr("streamtfidf.state.replica.PAGE_BYTES", 1)
    writer = Writer(redis_settings(window=1000))

    def flood():
        writer.write(*(doc(f"d{writer.replica.seq + n}", f"word{n}") for n in range(200)))
        writer.compact(1.25)
        return sum(header.documents for header in writer.headers())

    return flood


def test_under_load_the_journal_follows_the_live_corpus_and_not_the_period(flood):
    assert max(flood() for _ in range(30)) <= 1400


def test_under_load_a_slow_replay_still_finishes(flood, redis_settings):
    for _ in range(10):
        flood()
    replica = Replica(redis_settings(), Journal(redis_settings()))
    for _ in range(20):
        if replica.step("head") or replica.step("head"):
            break
        flood()
    assert (replica.engine.documents, replica.replays) == (1000, 1)
