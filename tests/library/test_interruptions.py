"""Ctrl-C at any moment leaves a corpus whole."""

import random
import sys

import pytest

import streamtfidf
from streamtfidf import Corpus
from streamtfidf.corpus.live import reclaim
from tests.corpus.streams import stream

PACKAGE = streamtfidf.__path__[0]


def interrupted(call, at):
    """Raises KeyboardInterrupt at the package's `at`-th line or return. False if the call ended before that."""
    left = at

    def trace(frame, event, _):
        nonlocal left
        code = frame.f_code
        # A trace can raise where a signal cannot: while a lock is being given back, or a generator closed.
        if not code.co_filename.startswith(PACKAGE) or "lock" in code.co_names or code.co_name == "<genexpr>":
            return None
        left -= event in ("line", "return")
        if not left:
            left = -1
            raise KeyboardInterrupt
        return trace

    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    return False


def seen(corpus):
    probe = corpus.add("probe", "w1 w2 w3 w1")
    documents = [(document.id, document.text) for document in corpus]
    return documents, probe.vector, probe.matches, probe.related, corpus.search("w1 w4"), corpus.weights("w1", "w9")


@pytest.mark.parametrize("asking", [False, True], ids=["add", "search"])
def test_a_corpus_goes_on_as_if_the_call_had_been_made_once(asking, monkeypatch):
    records = [record for record in stream(random.Random(1), 60) if "deleted" not in record]
    large = " ".join(f"w{n}" for n in range(900))  # enough to make the arrays grow

    def prepared():
        monkeypatch.setattr(reclaim, "SMALL", 2000)
        corpus = Corpus(window=20, threshold=0.3, related=2)
        corpus.add_many(records)
        monkeypatch.setattr(reclaim, "SMALL", 0)
        return corpus, lambda: corpus.search("w1 w2") if asking else corpus.add("new", large)

    corpus, call = prepared()
    call()
    expected, at = seen(corpus), 0
    while True:
        (corpus, call), at = prepared(), at + 1
        if not interrupted(call, at):
            break
        call()
        assert seen(corpus) == expected, f"after an interruption at step {at}"
    assert at > 50
