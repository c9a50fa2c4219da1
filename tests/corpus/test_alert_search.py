"""The alert search against brute force, on streams that move the IDF as hard as they can."""

import random
from collections import Counter

import numpy as np
import pytest
from scipy import sparse

from streamtfidf.corpus.alerts import postings
from streamtfidf.corpus.live.store import COUNT_BITS, LARGE
from streamtfidf.settings import Settings
from streamtfidf.text.weighting import WEIGHTINGS
from tests.corpus.streams import Pipeline

LENGTH = 1800


def hard_stream(rng):
    """Phases of news, storms, forms, new words and deletes, in which common terms turn rare and rare ones common."""

    def words(count):
        return [f"w{int(3000 ** rng.random())}" for _ in range(count)]

    forms, texts = [words(size) + [f"f{size}x{i}" for i in range(size)] for size in (4, 20, 45)], [words(9)]
    for number in range(LENGTH):
        if number % 300 == 0:
            form, hosts = rng.choice(forms), rng.choice([3, 150, 10**6])
            share_of_forms, share_of_deletes = rng.choice([0.02, 0.5, 0.95]), rng.choice([0, 0, 0.1, 0.6])
        if rng.random() < share_of_deletes:
            yield {"id": rng.randrange(max(number - 500, 0), number + 1), "deleted": True}
            continue
        if rng.random() < share_of_forms:
            text = form + [f"host{rng.randrange(hosts)}"] * rng.choice([1, 1, 1, 2])
        elif rng.random() < 0.5:
            keep = rng.uniform(0.5, 1)
            text = [word for word in rng.choice(texts) if rng.random() < keep] + words(rng.choice([1, 3]))
        else:
            text = words(rng.choice([1, 4, 15, 60, 400])) + [f"burst{number // 40}"] * rng.choice([0, 1, 5, 300])
        texts.append(text)
        yield {"id": number, "text": " ".join(text)}


def idfs(weighting, documents, dfs):
    logs = np.log((documents + weighting.a) / np.maximum(dfs + weighting.b, 1))
    return np.maximum(weighting.scale * logs + weighting.c, 0)


def expected_matches(records, settings, checked):
    """Yields the id of each checked record, and the ids of its first 101 matches, by refitting from scratch."""
    weighting, columns, live = WEIGHTINGS[settings.weighting], {}, {}
    counts = [Counter(columns.setdefault(w, len(columns)) for w in r.get("text", "").split()) for r in records]
    starts = np.cumsum([0, *map(len, counts)])
    tfs = sparse.csr_array(([float(n) for c in counts for n in c.values()], [t for c in counts for t in c], starts))
    tfs.data = 1 + np.log(tfs.data) if weighting.sublinear else tfs.data
    squares, dfs = tfs**2, np.zeros(len(columns))
    for number, record in enumerate(records):
        oldest = next(iter(live)) if settings.window and len(live) == settings.window else None
        gone = record["id"] if "deleted" in record else oldest
        dfs[list(live.pop(gone, []))] -= 1
        if "deleted" in record:
            continue
        earlier, live[number] = np.array(list(live), int), counts[number]
        dfs[list(counts[number])] += 1
        if number in checked:
            masses = idfs(weighting, len(live), dfs) ** 2
            norms, dots = np.sqrt(squares @ masses), tfs @ (tfs[[number]].toarray()[0] * masses)
            if norms[number]:
                cosines = (dots[earlier] / np.maximum(norms[earlier] * norms[number], 1e-300)).round(9)
            else:
                cosines = np.array([counts[other] == counts[number] for other in earlier], float)
            yield str(number), list(map(str, earlier[cosines >= settings.threshold][:101]))


def assert_ratios_are_bounds(engine):
    """Each posting's ratio must be at most the true one, and a term without a posting must lie beyond the prefix."""
    engine.prepare()
    store, index = engine.store, engine._index
    weighting, most = WEIGHTINGS[engine.settings.weighting], index.state.most_ratio
    for slot in np.flatnonzero(store.documents["live"][: store.state.slots])[::7]:
        start, size = store.documents[slot][["start", "size"]].tolist()
        entries = store.entries[start : start + size]
        counts = (entries & LARGE).astype(float)
        counts[counts == LARGE] = store.entries[start + size : start + size + np.sum(counts == LARGE)]
        tfs, terms = 1 + np.log(counts) if weighting.sublinear else counts, entries >> COUNT_BITS
        lists = index.lists[terms]
        earlier = lists["rank"][None, :] < lists["rank"][:, None]
        before = earlier @ (tfs * idfs(weighting, store.state.live, store.terms["df"][terms])) ** 2
        suffixes = ~earlier @ (tfs * lists["reference"]) ** 2
        for (first, length), mass, suffix in zip(lists[["start", "size"]].tolist(), before, suffixes, strict=True):
            items = index.arena.items[first : first + length]
            place = items.searchsorted(slot << postings.SLOT_SHIFT)
            posting = int(items[place]) if place < length else -1
            steps = (
                postings.ratio_in.py_func(posting) if posting >> postings.SLOT_SHIFT == slot else postings.RATIO_STEPS
            )
            assert most * steps / postings.RATIO_STEPS * suffix <= mass * (1 + 1e-9)


@pytest.mark.parametrize("weighting", WEIGHTINGS)
@pytest.mark.parametrize(("threshold", "window"), [(0.8, 0), (0.8, 400), (0.3, 900), (1, 250)])
def test_every_search_equals_brute_force(weighting, threshold, window):
    rng = random.Random(f"{weighting}{threshold}{window}")
    given = {"weighting": weighting, "threshold": threshold, "window": window}
    settings, records = Settings(**given, match="cosine", max_matches=100, vectors="none"), list(hard_stream(rng))
    pipeline, alerts = Pipeline(settings), {}
    for start in range(0, LENGTH, 450):
        events = pipeline.events(records[start : start + 450], batch_size=rng.choice([20, 450]))
        alerts |= {event["id"]: event for event in events if event["type"] == "duplicate"}
        assert_ratios_are_bounds(pipeline.engine)
    assert alerts
    for id, expected in expected_matches(records, settings, set(rng.sample(range(LENGTH), LENGTH // 3))):
        alert = alerts.get(id, {"matches": [], "truncated": False})
        assert sorted(match["id"] for match in alert["matches"]) == sorted(expected[:100]), id
        assert alert["truncated"] == (len(expected) > 100), id


def test_a_search_does_not_visit_every_copy_of_a_form():
    """Copies with different hosts score a little under the threshold, and a few short documents have its terms."""
    rng, form = random.Random(1), [f"f{n}" for n in range(80)]

    def text(number):
        if number % 2:
            return " ".join([*form, f"host{rng.randrange(5000)}"])
        return rng.choice(form) if number % 200 == 0 else f"a{number} b{number}"

    pipeline = Pipeline(Settings(match="cosine", vectors="none"))
    pipeline.events([{"id": number, "text": text(number)} for number in range(40_000)])
    pipeline.engine.reclaim()
    pipeline.engine.prepare()
    before = pipeline.engine._index.state.work
    pipeline.events([{"id": f"late{number}", "text": text(1)} for number in range(50)])
    assert 0 < (pipeline.engine._index.state.work - before) / 50 < 10_000  # walking one list would be 20,000
