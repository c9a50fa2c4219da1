"""`--match copy`: what it finds and what it rejects, and the engine against the plain rule."""

import random
from collections import Counter

import pytest

from streamtfidf import Corpus
from streamtfidf.cli.report import alert_lines
from streamtfidf.corpus.engine import Engine
from streamtfidf.corpus.live import reclaim
from streamtfidf.records.document import Document
from streamtfidf.settings import Settings
from streamtfidf.text.analyzer import Analyzer
from tests.corpus.streams import START, Pipeline
from tests.reference import TF, Reference, assert_same_events

HEADLINE = "Orchard frost ruins half of the apricot harvest"
LEAD = "A late frost on Sunday night ruined about half of the apricot harvest in the upper valley, growers have said."
STORY = (
    f"{LEAD} Temperatures fell to minus six just before dawn, when most trees were already in full blossom. Some farms "
    "lit rows of paraffin candles, but a steady wind carried that warmth away. Prices at autumn markets are expected "
    "to double, and two jam makers may import their fruit this year. An emergency fund will be debated next week."
)
NOTICE = (
    "Before you continue, please confirm how this site may use trackers. We would like to remember visits, count "
    "readers and show offers chosen by selected vendors. You can allow everything, refuse whatever is optional, or "
    "open settings for details. Nothing gets stored until you choose, and any answer can be revised later under "
    "account options. Refusing will not limit which articles remain available today."
)
CHINESE = "周日夜间的晚霜毁掉了上游河谷大约一半的杏子收成，果农向议会报告了损失。"
CHINESE_STORY = (
    CHINESE
    + "黎明前气温降到零下六度，当时多数果树已经盛开。一些农场点燃了成排的蜡烛，但持续的风带走了热量。"
    + "秋季市场价格预计翻倍，两家果酱厂今年可能改用进口水果。"
)
LONG = f"{STORY} {NOTICE} " + " ".join(f"item{n}" for n in range(300))

COPIES = {
    "the same": ((HEADLINE, STORY), (HEADLINE, f"<p>{STORY.upper()}</p>"), "identical"),
    "a new headline": ((HEADLINE, LEAD), ("Jam lovers face a costly autumn", LEAD), "changed"),
    "two headlines with little of either in the text": (
        ("Late frost hits fruit growers hard", LEAD),
        ("Valley loses its apricot crop", LEAD),
        "changed",
    ),
    "a teaser": ((HEADLINE, STORY), (HEADLINE, f"{LEAD} […]"), "contained"),
    "a teaser that came first": ((HEADLINE, LEAD), (HEADLINE, STORY), "contains"),
    "a teaser with a link": ((HEADLINE, STORY), (f"{HEADLINE} | Herald", f"{LEAD} Continue reading"), "changed"),
    "a teaser without titles": (("", STORY), ("", LEAD), "contained"),
    "a teaser in Chinese": (("晚霜毁掉杏子收成", CHINESE_STORY), ("晚霜毁掉杏子收成", CHINESE), "contained"),
    "a reply": (("Frost damage", LEAD), ("RE: Frost damage", f"{NOTICE}\n> {LEAD}\nKind regards"), "contains"),
    "a reply in Chinese": (
        ("杏子收成", CHINESE),
        ("回复：杏子收成", f"我们这边的情况也完全一样，请尽快派人过来看看。{CHINESE}"),
        "contains",
    ),
    "a headline with another link": ((HEADLINE, "https://a.example/1"), (HEADLINE, "https://b.example/2"), "identical"),
    "a headline escaped twice": (('A "mild" frost', ""), ("A &amp;quot;mild&amp;quot; frost", ""), "identical"),
    "a log line at another time": (("", f"08:14:55 {NOTICE}"), ("", f"09:31:02 {NOTICE}"), "changed"),
    "a letter to someone else": (("", f"Dear Ann, {STORY}"), ("", f"Dear Bo, {STORY}"), "changed"),
    "a long text with another dateline": (("", f"EASTPORT (Wire) {LONG}"), ("", f"By Ann Lee. {LONG}"), "changed"),
    "a numbered title": (("Order 1041", NOTICE), ("Order 1042", NOTICE), "changed"),
}
LOOK_ALIKES = {
    "one notice": (("Bridge reopens", NOTICE), ("Choir wins prize", NOTICE)),
    "one notice, and a word in common": (("Rents fall today", NOTICE), ("Snow to fall", NOTICE)),
    "one footer that has all of a title": (
        ("Site settings refuse optional visits", f"Clicking save shows an error. {NOTICE}"),
        ("Lost keycard", f"Mine vanished yesterday. {NOTICE}"),
    ),
    "one notice, and titles of small words": (("How to be a vet", NOTICE), ("You can run for it", NOTICE)),
    "one footer": (("", f"Desk lamp flickers. {NOTICE}"), ("", f"Lost my keycard. {NOTICE}")),
    "one footer and one placeholder": (
        ("(untitled)", f"Desk lamp flickers since morning. {NOTICE}"),
        ("(untitled)", f"Lost my keycard yesterday. {NOTICE}"),
    ),
    "two links": (("Page is blank", "https://a.example/cart"), ("Page is blank", "https://b.example/film")),
    "two images": (("(no subject)", '<img src="cid:1">'), ("(no subject)", '<img src="cid:2">')),
}


def last_alert(documents, **settings):
    records = [{"id": number, "title": title, "text": text} for number, (title, text) in enumerate(documents)]
    event = Pipeline(Settings.of(settings)).events(records)[-1]
    return event if event["type"] == "duplicate" else None


def background(size):
    """Unrelated documents that make short words common, as real ones do."""
    common = "a the of to in and on at has was is my this that for by will be but no"
    rng = random.Random(0)
    return [(f"topic{n}", " ".join([*rng.sample(common.split(), 8), f"x{n} y{n} z{n}"])) for n in range(size)]


@pytest.mark.parametrize("size", [0, 500])
@pytest.mark.parametrize("kind", COPIES)
def test_a_copy_alerts(kind, size):
    *pair, relation = COPIES[kind]
    alert = last_alert([*background(size), *pair])
    assert [(match["id"], match["relation"]) for match in alert["matches"]] == [(str(size), relation)]


@pytest.mark.parametrize("size", [0, 500])
@pytest.mark.parametrize("kind", LOOK_ALIKES)
def test_a_look_alike_alerts_only_by_cosine(kind, size):
    documents = [*background(size), *LOOK_ALIKES[kind]]
    assert last_alert(documents) is None
    assert last_alert(documents, match="cosine", threshold=0.7)


def test_sklearn_implies_the_cosine_rule():
    pair = LOOK_ALIKES["one notice"]
    assert last_alert(pair, sklearn=True)
    assert not last_alert(pair, sklearn=True, match="copy")


def test_a_repeat_is_found_behind_hundreds_of_titles_over_one_notice():
    walls = [(spelled(n), LONG) for n in range(300)]
    assert last_alert(walls, match="cosine", threshold=0.6)["truncated"]
    assert last_alert(walls, threshold=0.6) is None
    alert = last_alert([*walls, walls[200]], threshold=0.6)
    assert (alert["duplicate_of"], alert["match_count"], alert["truncated"]) == ("200", 1, False)


def test_a_teaser_is_found_among_hundreds_with_its_title():
    others = [("Daily report", f"all{n} quiet{n} here{n}") for n in range(300)]
    assert last_alert([("Daily report", STORY), *others, ("Daily report", LEAD)])["duplicate_of"] == "0"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("frost is due", "frost is not due", ("contains", ["not"], [])),
        ("frost is not due", "frost is due", ("contained", [], ["not"])),
        ("a loss of 1.5 tonnes", "a loss of 15 tonnes", ("changed", ["15"], ["1.5"])),
        ("hail is not due, snow is due", "hail is not due, snow is not due", ("contains", ["not"], [])),
        ("Ann pays Bo", "Bo pays Ann", ("changed", [], [])),
        ("Ann pays Bo", "ann pays bo!", ("identical", [], [])),
    ],
)
def test_alerts_and_explain_give_the_differences(old, new, expected):
    corpus = Corpus()
    corpus.add("old", f"{STORY} {old}")
    [match] = corpus.add("new", f"{STORY} {new}").matches
    for found in (match, corpus.explain("new", "old")):
        assert (found.relation, found.added_terms, found.removed_terms) == expected


def test_a_report_shows_the_differences():
    corpus = Corpus()
    corpus.add("old", f"{STORY} Losses reach 1.5 tonnes")
    matches = corpus.add("new", f"{STORY} Losses never reach 15 tonnes").matches
    assert alert_lines("new", "", matches, 1, False).splitlines()[-1].strip() == "changed: +never -1.5 +15"


@pytest.mark.parametrize(
    ("old", "new", "matches"),
    [
        *((*COPIES[kind][:2], True) for kind in ("the same", "a teaser", "a reply", "a numbered title")),
        *((*pair, False) for pair in LOOK_ALIKES.values()),
    ],
)
def test_a_document_stored_without_its_opening_still_matches_sensibly(old, new, matches):
    """Format 1 has no digest of a text's first terms."""
    engine, analyzer = Engine(Settings()), Analyzer(Settings())
    stored = analyzer.analyze([Document("old", *old)])
    stored.rows["opening"] = 0
    engine.process(stored, 0)
    assert engine.process(analyzer.analyze([Document("new", *new)]), 0).rows["match_count"].tolist() == [matches]


def spelled(number):
    """A word without digits."""
    return "q" + "".join(chr(ord("a") + int(digit)) for digit in str(number))


def stream(rng, length):
    """Copies and look-alikes of every kind, many of them close to a bound of the rule, with edits and deletes."""
    vocabulary, records = rng.choice([60, 3000]), []

    def words(*sizes):
        numbers = (int(vocabulary ** rng.random()) for _ in range(rng.choice(sizes)))
        return [spelled(number) if number % 7 else f"n{number}" for number in numbers]

    footers, titles, repeats = [words(18, 70), words(40, 300)], [words(0, 2, 5) for _ in range(2)], rng.random()
    for number in range(length):
        earlier = rng.choice(records[-rng.choice([5, 200]) :] or [{"id": "d0", "scope": "a"}])
        old_title, old_text = earlier.get("title", "").split(), earlier.get("text", "").split()
        text = rng.choice(
            [
                words(0, 3, 20, 60),
                words(0, 1, 2, 4) + rng.choice(footers),
                old_text,
                old_text[: rng.randint(10, 40)] + words(0, 1, 4),
                (words(3, 30) + old_text + words(0, 30))[:150],
                [word if rng.random() < 0.93 else words(1)[0] for word in old_text],
                rng.choice([[], ["."], ["?"]]),
            ]
        )
        if rng.random() < repeats**2:
            text = footers[0] + words(0, 1)
        title = rng.choice(
            [
                rng.choice(titles),
                rng.choice(titles),
                old_title,
                ["re:", *old_title][:12],
                [*old_title[:9], rng.choice("|-\u2014"), *words(1, 2)],
                rng.sample(text, min(len(text), 3)) + words(0, 3),
                words(0, 1, 4, 6),
            ]
        )
        record = {"id": f"d{number}", "scope": rng.choice("aaab")}
        if rng.random() < 0.1:
            record = {name: earlier[name] for name in record}
        record |= {"title": " ".join(title), "text": " ".join(text), "timestamp": START + 60 * number}
        records.append(record if rng.random() < 0.95 else {**earlier, "deleted": True})
    return records


@pytest.mark.parametrize("weighting", TF)
@pytest.mark.parametrize("seed", range(6))
def test_events_equal_the_reference(weighting, seed, monkeypatch):
    rng = random.Random(f"{weighting}{seed}")
    monkeypatch.setattr(reclaim, "SMALL", rng.choice([0, 2000]))
    settings = Settings(
        weighting=weighting,
        threshold=rng.choice([0.3, 0.6, 0.8, 0.8, 0.9, 1]),
        window=rng.choice([0, 0, 30]),
        match_within=rng.choice([0, 0, 1800]),
        scope=rng.choice(["", "scope"]),
        max_matches=rng.choice([2, 100]),
        title_weight=rng.choice([0, 1, 3, 3, 20]),
    )
    records = stream(rng, 160)
    if not settings.scope:
        records = [{name: value for name, value in record.items() if name != "scope"} for record in records]
    reference = Reference(settings)
    expected = [event for record in records for event in reference.take(record)]
    assert_same_events(Pipeline(settings).events(records, batch_size=rng.choice([1, 7, 200])), expected)
    assert Counter(event["type"] for event in expected)["duplicate"]


def test_the_limit_of_a_hundred_holds_with_rejected_candidates_among_them():
    rng, settings = random.Random(3), Settings(threshold=0.5, max_matches=100)
    form = " ".join(map(spelled, range(60)))
    titles = ["disk full", "disk full", "disk full", "disk full", "disk is full", "fan noise"]
    records = [{"id": n, "title": rng.choice(titles), "text": f"{form} job{n % 90}"} for n in range(140)]
    records += [{"id": f"same{n}", "title": "disk full", "text": form} for n in range(5)]
    reference = Reference(settings)
    expected = [event for record in records for event in reference.take(record)]
    assert_same_events(Pipeline(settings).events(records), expected)
    assert {event.get("truncated") for event in expected} == {None, False, True}
