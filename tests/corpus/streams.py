"""Seeded streams that are hard on the search, and a way to run them through the engine."""

import json
from itertools import count

from streamtfidf.corpus.engine import Encoder, Engine
from streamtfidf.records.decoder import Decoder
from streamtfidf.text.analyzer import Analyzer

START = 1_700_000_000


def stream(rng, length, scoped=False):
    """Fresh texts, near copies, filled-in templates, edits, deletes and resends, over a small vocabulary."""
    vocabulary, fresh = rng.choice([4, 30, 300]), count()

    def words(size):
        return [f"w{int(vocabulary ** rng.random())}" for _ in range(size)]

    templates = [words(rng.randint(1, 25)) for _ in range(2)]
    share_of_templates, records = rng.choice([0.1, 0.7]), []
    for number in range(length):
        roll, earlier = rng.random(), rng.choice(records) if records else {"id": "d0", "deleted": True}
        if roll < 0.08:
            records.append({"id": earlier["id"], "deleted": True} if roll < 0.05 else earlier)
            continue
        if rng.random() < share_of_templates:
            text = rng.choice(templates) + [f"u{next(fresh)}"] * rng.choice([1, 1, 1, 2, 20])
        elif roll < 0.5:
            text = [word if rng.random() < 0.85 else words(1)[0] for word in earlier.get("text", "").split()]
        else:
            text = words(rng.choice([0, 1, 2, 5, 12, 40])) * rng.choice([1, 1, 1, 9, 70])
            text += [f"u{rng.randrange(number + 1)}"] * rng.choice([0, 0, 1, 30])  # someone else's private word
        record = {"id": earlier["id"] if rng.random() < 0.1 else f"d{number}", "text": " ".join(text)}
        if rng.random() < 0.15:
            record["title"] = " ".join(words(2))
        if rng.random() < 0.98:
            record["timestamp"] = START + 60 * number + rng.randrange(-300, 300, 60)
        if scoped:
            record["scope"] = rng.choice("aab")
        records.append(record)
    return records


class Pipeline:
    def __init__(self, settings):
        self.engine, self._encoder = Engine(settings), Encoder(settings)
        self._decoder, self._analyzer = Decoder(settings), Analyzer(settings)

    def events(self, records, now=0, batch_size=10_000):
        events = []
        for start in range(0, len(records), batch_size):
            documents = list(map(self._decoder.from_mapping, records[start : start + batch_size]))
            answers = self.engine.process(self._analyzer.analyze(documents), 1000 * now)
            events += map(json.loads, self._encoder.encode(answers).data.splitlines())
        return events
