"""Duplicates, best scores and scopes' copies, against the live documents as they really are."""

import random

import pytest

from streamtfidf import Corpus
from streamtfidf.web.served import Served
from tests.web.desk import WORDS

EVERYTHING = 10_000


def text_of(family):
    """Two documents match exactly if they are of one family, whatever the IDF."""
    return " ".join(WORDS[20 * family : 20 * family + 20])


def surveyed(served):
    while served.survey.search(1):
        pass
    return served.survey


def groups_of(served, scope=None):
    groups, total, count = surveyed(served).groups(scope, "time", 0, EVERYTHING, EVERYTHING)
    assert (total, count) == (len(groups), sum(group.size for group in groups))
    return {(g.original.scope, g.original.id): [pair.duplicate.id for pair in g.pairs] for g in groups}


def expected_groups(live, scope=None):
    """`live` maps each scope and id to a family, in order of first arrival."""
    families = {}
    for (its_scope, id), family in live.items():
        if scope in (None, its_scope):
            families.setdefault((its_scope, family), []).append(id)
    return {(key[0], ids[0]): ids[:0:-1] for key, ids in families.items() if len(ids) > 1}


@pytest.mark.parametrize("seed", range(4))
def test_groups_and_a_scopes_copy_follow_edits_deletes_and_reclaiming(seed):
    chance, corpus, live = random.Random(seed), Corpus(scope="scope"), {}
    served = Served(corpus.current())
    for _ in range(40):
        for _ in range(chance.randrange(1, 20)):
            key = chance.choice("xy"), str(chance.randrange(40))
            if key in live and chance.random() < 0.4:
                del live[key]
                corpus.remove(key[1], scope=key[0])
            else:
                live[key] = chance.randrange(12)
                corpus.add_many([{"scope": key[0], "id": key[1], "text": text_of(live[key])}])
        if chance.random() < 0.2:
            corpus.current().reclaim()
        if chance.random() < 0.3:
            served.survey.search(0)  # This leaves the survey half done.
            continue
        assert groups_of(served) == expected_groups(live)
        assert groups_of(served, "x") == groups_of(served.confined("x")) == expected_groups(live, "x")
        assert served.confined("x").scopes() == {"x": sum(scope == "x" for scope, _ in live)}


def test_a_storm_keeps_its_true_count_under_a_window_and_hides_nothing_else():
    corpus = Corpus(window=1500)
    served = Served(corpus.current())
    corpus.add_many({"id": f"storm{n}", "text": text_of(0)} for n in range(1400))
    corpus.add_many({"id": id, "text": text_of(1)} for id in "ab")
    assert {key[1]: len(ids) for key, ids in groups_of(served).items()} == {"a": 1, "storm0": 1399}
    corpus.add_many({"id": f"storm{n}", "text": text_of(0)} for n in range(1400, 1503))
    assert served.survey.unchecked(None) < 300
    assert {key[1]: len(ids) for key, ids in groups_of(served).items()} == {"a": 1, "storm5": 1497}


def test_groups_are_ordered_and_paged():
    corpus = Corpus()
    corpus.add_many({"id": f"large{n}", "text": text_of(0)} for n in range(9))
    corpus.add_many({"id": n, "text": f"filler{n}"} for n in range(1000))
    corpus.add_many({"id": f"growing{n}", "text": text_of(1)} for n in range(5))
    corpus.add_many({"id": f"latest{n}", "text": text_of(2)} for n in range(2))
    survey = surveyed(Served(corpus.current()))
    orders = {"time": "latest growing large", "size": "large growing latest", "growth": "growing latest large"}
    for order, names in orders.items():
        pages = [survey.groups(None, order, offset, 1, 0)[0] for offset in range(4)]
        assert [group.original.id[:-1] for page in pages for group in page] == names.split()
    group = survey.group("large4", None, 2, 3)
    assert (group.original.id, group.size) == ("large0", 8)
    assert [pair.duplicate.id for pair in group.pairs] == ["large6", "large5", "large4"]


def test_a_best_score_leaves_with_the_match_that_gave_it():
    corpus = Corpus()
    survey = Served(corpus.current()).survey
    corpus.add_many({"id": id, "text": text_of(0)} for id in "ab")
    survey.score(60)
    assert survey.histogram()[1] == 1
    corpus.remove("a")
    assert survey.histogram()[1] == 0
    survey.score(60)
    assert survey.histogram() == ([1] + [0] * 49, 0)


def test_a_new_term_rises_above_one_that_has_drifted_up_for_long():
    corpus = Corpus()
    texts = ["old"] * 5000 + ["drift"] * 2500 + ["drift outage"] * 4
    corpus.add_many({"id": n, "text": f"{text} filler{n}"} for n, text in enumerate(texts))
    now, before, terms = Served(corpus.current()).survey.rising(None, 5)
    assert (now, before, [(term.term, term.recent, term.earlier) for term in terms]) == (100, 2000, [("outage", 4, 0)])
