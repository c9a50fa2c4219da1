"""`save`, `load` and pickling. Never write saved_2.corpus again: add a file for a new format."""

import io
import pickle
import random
import zipfile
from pathlib import Path

import msgspec
import pytest

from streamtfidf import BadFile, Corpus
from streamtfidf.library import saved
from streamtfidf.state.entries import decode_entries, encode_entry
from tests.corpus.streams import stream


def outcome(results):
    return [(r.id, r.seq, r.documents, r.vector, r.matches, r.match_count, r.related, r.kept) for r in results]


@pytest.fixture
def path(tmp_path):
    corpus = Corpus(keep="url")
    corpus.add("a", "storm shuts the quay", title="Ferries halted", kept={"url": "/a"})
    corpus.save(tmp_path / "news.corpus")
    return tmp_path / "news.corpus"


@pytest.mark.parametrize("seed", range(4))
def test_a_loaded_corpus_goes_on_as_the_saved_one_would(seed, tmp_path):
    rng = random.Random(seed)
    given = {"window": 90, "threshold": 0.5, "related": 2, "scope": "scope", "keep": "n", "stop_words": ["w2"]}
    records = [record | {"n": n % 3} for n, record in enumerate(stream(rng, 400, scoped=True))]
    corpus = Corpus(**given, weighting=rng.choice(["sublinear", "classic"]), store_text=("all", "none")[seed == 3])
    corpus.add_many([*records[:250], {"id": "absent", "deleted": True}])
    corpus.save(tmp_path / "saved")
    copies = Corpus.load(tmp_path / "saved"), pickle.loads(pickle.dumps(corpus))
    assert [(copy.settings, list(copy)) for copy in copies] == [(corpus.settings, list(corpus))] * 2
    expected = outcome(corpus.add_many(records[250:]))
    assert [outcome(copy.add_many(records[250:])) for copy in copies] == [expected] * 2


def test_a_corpus_of_many_parts_or_of_none_comes_back(tmp_path):
    for size in (0, 9000):
        corpus = Corpus()
        corpus.add_many({"id": n, "text": f"w{n} " * 10} for n in range(size))
        corpus.save(tmp_path / "saved")
        assert list(Corpus.load(tmp_path / "saved")) == list(corpus)


def test_no_secret_is_saved():
    assert b"hunter2" not in pickle.dumps(Corpus(redis_password="hunter2", schema_registry_url="http://u:hunter2@r"))


def test_a_save_that_fails_leaves_the_earlier_file(path, monkeypatch):
    def full(batch):
        raise OSError("No space left on device")

    before, corpus = path.read_bytes(), Corpus.load(path)
    monkeypatch.setattr(saved, "encode_entry", full)
    with pytest.raises(OSError, match="No space"):
        corpus.save(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_a_damaged_file_is_refused_by_name_or_read_whole(path):
    whole, expected, refused = path.read_bytes(), list(Corpus.load(path)), 0
    flipped = [whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :] for at in range(0, len(whole), 5)]
    for damaged in (b"", whole[:-1], whole[: len(whole) // 2], pickle.dumps(print), *flipped):
        path.write_bytes(damaged)
        try:
            assert list(Corpus.load(path)) == expected  # a ZIP has bytes that mean nothing, such as dates
        except BadFile as error:
            refused += "news.corpus is damaged" in str(error)
    assert refused > len(flipped) / 2


def rewrite(path, member, change):
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))


def test_a_file_with_good_checksums_and_impossible_documents_is_refused(path):
    def with_one_term_throughout(entry):
        batch = decode_entries([entry], Corpus().settings)
        batch.postings["term"] = 0
        return encode_entry(batch)

    rewrite(path, "0.entry", with_one_term_throughout)
    with pytest.raises(BadFile, match="damaged"):
        Corpus.load(path)


def test_a_newer_format_is_named(path):
    rewrite(path, "corpus.json", lambda manifest: msgspec.json.encode(msgspec.json.decode(manifest) | {"format": 3}))
    with pytest.raises(BadFile, match="has format 3"):
        Corpus.load(path)


def test_a_file_of_format_2_opens_whole():
    corpus = Corpus.load(Path(__file__).with_name("saved_2.corpus"))
    first, second = corpus
    assert (first.id, first.title, first.text, first.scope) == ("é", "Ferries halted", "storms shut the quay", "north")
    assert (first.timestamp.isoformat(), first.kept, first.seq) == ("2026-03-30T07:05:00+00:00", {"url": "/a"}, 1)
    assert (second.id, second.story, corpus.weights("storm")["storm"].df) == ("b", first.story, 2)
    assert corpus.add("é", first.text, title=first.title, scope="north", kept=first.kept) is None
    result = corpus.add("c", first.text, title=first.title, scope="north")
    assert (result.seq, result.duplicate_of, result.story, result.story_size) == (5, "é", first.story, 3)
