"""`serve` on real Redis, while the corpus and Redis itself change."""

import random
import time

import msgspec
import numpy as np

from servers import RedisServer, wait_until
from streamtfidf import Corpus
from streamtfidf.records.document import Document
from streamtfidf.state.journal import Journal
from streamtfidf.web.shared_replica import SharedReplica
from tests.web.serving import STORM, STRIKE, Writer, running, serve

PART = 3000


def stories(service, **parameters):
    found = service.get("/duplicates", **parameters)["stories"]
    return {story["id"]: [duplicate["id"] for duplicate in story["duplicates"]] for story in found}


def test_it_outlasts_a_missing_corpus_an_outage_and_new_settings(tmp_path, unique_settings):
    with RedisServer(append_only=True) as redis, serve(tmp_path, unique_settings(redis_url=redis.url)) as service:
        service.wait_for(error="waiting")
        assert "no corpus named" in service.get("/search", q="tram")["message"]
        assert [service.request("GET", probe).status for probe in ("/healthz", "/readyz")] == [200, 503]
        Writer(unique_settings(redis_url=redis.url)).send(Document("a", "", STRIKE), Document("b", "", STRIKE))
        service.wait_for(documents=2, stale=False)
        assert service.get("/readyz") == {"status": "ready"}

        redis.stop()
        service.wait_for(stale=True)
        found = service.get("/search", q="tram")
        assert {"text": None, "stale": True}.items() <= service.get("/document", id="a").items()
        assert (len(found["matches"]), found["stale"], service.get("/readyz")["error"]) == (2, True, "stale")
        redis.start()
        service.wait_for(documents=2, stale=False)

        redis.client().flushall()
        Writer(unique_settings(redis_url=redis.url, stem="english", threshold=0.5)).send(Document("c", "", STORM))
        service.wait_for(documents=1, threshold=0.5)
        assert [match["id"] for match in service.get("/search", q="ferry tram")["matches"]] == ["c"]
        assert stories(service) == {}
        assert service.stop() == 0
        assert "Traceback" not in service.log.read_text()


def test_removed_documents_leave_the_lists_and_scopes_never_mix(service, redis_settings):
    writer = Writer(redis_settings(scope="tenant", window=8))
    writer.send(*(Document(f"{scope}{n}", "Strike", STRIKE, scope=scope) for n in range(3) for scope in "xy"))
    service.wait_for(seq=writer.send(*(Document(f"s{n}", "Storm", STORM, scope="x") for n in range(2))))
    assert stories(service) == {"s0": ["s1"], "y0": ["y2", "y1"], "x0": ["x2", "x1"]}
    assert stories(service, scope="y") == {"y0": ["y2", "y1"]}
    assert {match["id"] for match in service.get("/search", q="tram", scope="y")["matches"]} == {"y0", "y1", "y2"}
    assert "needs a scope" in service.get("/search", q="tram")["message"]
    assert "storm" in {rising["term"] for rising in service.get("/rising", k=100)["terms"]}
    assert service.get("/rising", scope="y")["terms"] == []

    writer.send(Document("new", "Pushes x0 out of the window", scope="x"))
    writer.send(Document("y2", "Rewritten", scope="y"))
    service.wait_for(seq=writer.delete("s0"))
    assert stories(service) == {"y0": ["y1"], "x1": ["x2"]}
    service.wait_for(seq=writer.delete("s1"))
    assert "storm" not in str([service.get("/duplicates"), service.get("/rising", k=100)]).lower()


def test_queries_are_narrowed_by_kept_fields_and_show_the_start_of_an_untitled_text(redis_settings):
    settings = redis_settings(keep="status")
    Writer(settings).send(*(Document(id, "", STRIKE, kept={"status": id}) for id in ("open", "a=b")))
    with running(settings) as service:
        [match] = service.get("/search", q="tram", where="status=a=b")["matches"]
        assert (match["id"], match["kept"], match["excerpt"]) == ("a=b", {"status": "a=b"}, STRIKE)
        assert [m["id"] for m in service.post("/similar", text="tram", where={"status": "open"})["matches"]] == ["open"]
        assert service.get("/search", q="tram", min_similarity=0.9)["matches"] == []


def test_a_request_that_outlasts_a_new_replay_gets_no_text_by_its_old_seqs(redis_settings):
    settings = redis_settings()
    Writer(settings).send(Document("a", "", STRIKE))
    replica = SharedReplica(settings, Journal(settings), lambda: None)
    before = replica.corpus
    replica.forget()
    replica.step("head")
    assert (before.fetch_texts([1]), replica.corpus.fetch_texts([1])) == ([None], [("", STRIKE)])


def test_a_replay_and_then_slices_give_the_same_corpus_with_its_past(tmp_path, redis_settings):
    chance, writer, corpus = random.Random(1), Writer(redis_settings()), Corpus()
    texts = [" ".join(f"w{chance.randrange(3000)}" for _ in range(12)) for _ in range(3 * PART)]
    texts[2 * PART - 1] = texts[0]
    documents = [Document(str(n), "", text) for n, text in enumerate(texts)]
    corpus.add_many({"id": document.id, "text": document.text} for document in documents)
    writer.send(*documents[:PART], now=int(time.time() - 1800) * 1000)
    writer.send(*documents[PART : 2 * PART])
    with serve(tmp_path, redis_settings()) as service:
        service.wait_for(documents=2 * PART)
        wait_until(lambda: service.get("/duplicates")["unchecked"] == 0)
        assert stories(service) == {"0": [str(2 * PART - 1)]}
        steps = [(point["added"], point["documents"]) for point in service.get("/history")["points"] if point["added"]]
        assert steps == [(PART, PART), (PART, 2 * PART)]
        service.wait_for(seq=writer.send(*documents[2 * PART :]))
        for id in ("0", "4000", "8999"):
            matches = service.get("/similar", id=id)["matches"]
            assert [match.pop("excerpt") for match in matches] == [texts[int(match["id"])] for match in matches]
            assert matches == msgspec.to_builtins(corpus.similar(id=id))
        assert 0 < service.get("/scores")["sampled"] <= 1000


def test_best_scores_are_against_earlier_documents_within_reach(service, redis_settings):
    late = Document("late", "", STRIKE, 10**9)
    Writer(redis_settings(match_within="1h")).send(Document("a", "", STRIKE, 0), Document("b", "", STRIKE, 1), late)
    service.wait_for(documents=3)
    wait_until(lambda: service.get("/scores")["sampled"] == 3)
    scores = service.get("/scores")
    assert (np.array(scores["counts"])[[0, -1]].tolist(), scores["reaching_threshold"]) == ([2, 1], 1)
