"""`streamtfidf evaluate`."""

import json
import random
import sys

import pytest

from streamtfidf import Corpus
from streamtfidf.cli import main
from streamtfidf.library.evaluation import Evaluation
from streamtfidf.records.document import Document
from streamtfidf.settings import Settings
from streamtfidf.text.analyzer import Analyzer

TICKETS = [
    {"id": "a", "text": "login page crashes on submit", "group": 1, "team": "web"},
    {"id": "b", "text": "printer jams on thick paper", "group": 2, "team": "office"},
    {"id": "c", "text": "printer driver update wanted", "team": "office"},
    {"id": "d", "text": "login page crashes on submit", "group": "1", "team": "app"},  # found first
    {"id": "e", "text": "printer driver update wanted", "group": 2, "team": "office"},  # second, after c
    {"id": "f", "text": "cannot authenticate", "group": 1, "team": "web"},  # shares no word
]


@pytest.fixture
def evaluate(tmp_path, capsys):
    def run(documents, *options, status=0):
        path = tmp_path / "labelled.jsonl"
        path.write_text("".join(json.dumps(document) + "\n" for document in documents))
        assert main(["evaluate", str(path), *options]) == status
        out, err = capsys.readouterr()
        return err if not out else json.loads(out) if out.startswith("{") else out

    return run


def test_reports_recall_and_which_alerts_are_labelled(evaluate):
    report = evaluate(TICKETS)
    assert (report["documents"], report["queries"]) == (6, 3)
    assert report["recall"] == {"1": 1 / 3, "5": 2 / 3, "10": 2 / 3}
    assert {"threshold": 0.8, "alerts": 2, "labelled": 1} in report["thresholds"]


def test_a_terminal_gets_tables(evaluate, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    rows = [line.split() for line in evaluate(TICKETS).splitlines()]
    assert ["5", "2", "0.6667"] in rows
    assert ["0.8", "2", "1", "0.5000"] in rows


def test_a_duplicate_that_has_left_makes_no_query(evaluate):
    assert evaluate(TICKETS, "--window", "3")["queries"] == 1
    assert evaluate([TICKETS[0], {"id": "a", "deleted": True}, TICKETS[3]])["recall"]["10"] is None


def test_a_duplicate_that_has_aged_out_makes_no_query():
    settings = Settings.of({"max_age": "1h"})
    evaluation = Evaluation(settings)
    for id, minute in (("a", 0), ("b", 90), ("c", 100)):
        batch = Analyzer(settings).analyze([Document(id, "", "disk full")])
        evaluation.score(evaluation.engine.process(batch, minute * 60_000), ["disk"])
    assert (evaluation.queries, evaluation.hits[1]) == (1, 1)


def test_an_edit_does_not_make_the_original_a_query(evaluate):
    report = evaluate([TICKETS[0], TICKETS[3], {**TICKETS[0], "text": "login page crashes"}, TICKETS[3]])
    assert (report["documents"], report["queries"], report["recall"]["1"]) == (3, 1, 1)


def test_a_duplicate_in_another_scope_is_a_miss(evaluate):
    assert evaluate(TICKETS, "--scope", "team")["recall"] == {"1": 0, "5": 1 / 3, "10": 1 / 3}


def test_text_settings_and_a_nested_label_apply(evaluate):
    documents = [{"id": text, "text": text, "links": {"root": "x"}} for text in ("crashes", "crashing")]
    assert evaluate(documents, "--group-field", "links.root")["recall"]["1"] == 0
    assert evaluate(documents, "--group-field", "links.root", "--stem", "english")["recall"]["1"] == 1


@pytest.mark.parametrize("weighting", ["sublinear", "classic", "log2"])
def test_each_threshold_counts_the_alerts_that_it_would_raise(evaluate, weighting):
    rng = random.Random(1)
    texts = ["a", "a", *(" ".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=5)) for _ in range(150))]
    documents = [{"id": rng.randrange(120), "text": text, "group": rng.randrange(40)} for text in texts]
    rows = evaluate(documents, "--weighting", weighting, "--window", "60", "--threshold", "0.65")["thresholds"]
    assert 0.65 in [row["threshold"] for row in rows]
    for row in rows:
        corpus = Corpus(weighting=weighting, window=60, threshold=row["threshold"])
        assert row["alerts"] == len(corpus.add_many(documents).duplicates)


@pytest.mark.parametrize("label", [{}, {"group": None}, {"group": ""}])
def test_a_file_without_labels_is_refused(evaluate, label):
    assert "--group-field" in evaluate([{"id": "a", "text": "x", **label}], status=2)


@pytest.mark.parametrize("field", ["", "a,b", "seq"])
def test_an_unusable_group_field_is_named(evaluate, field):
    assert "--group-field" in evaluate(TICKETS, "--group-field", field, status=2)


def test_a_refused_record_fails_the_command_but_the_rest_are_scored(evaluate):
    assert evaluate([*TICKETS, {"id": "g"}], status=1)["queries"] == 3
