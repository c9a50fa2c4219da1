"""A seeded stream of documents, near copies, edits, deletes and repeats."""

from itertools import accumulate
from random import Random

VOCABULARY = [f"w{rank}" for rank in range(30_000)]
START = 1_700_000_000  # A document is made each second from then on.
ZIPF = list(accumulate(1 / (rank + 5) for rank in range(len(VOCABULARY))))


def make_stream(documents, seed):
    """Records as dicts, of which `documents` bring a new id."""
    random, records, live, ids = Random(seed), [], {}, []

    def words(low, high):
        return random.choices(VOCABULARY, cum_weights=ZIPF, k=random.randint(low, high))

    while len(ids) < documents:
        kind, other = random.random(), live.get(random.choice(ids[-5000:])) if ids else None
        if not other or kind < 0.85:
            ids.append(f"d{len(ids)}")
            record = {"id": ids[-1], "title": " ".join(words(2, 5)), "text": " ".join([*words(15, 40), ids[-1]])}
            record["timestamp"] = START + len(records)
            if other and kind < 0.08:
                record |= {"title": other["title"], "text": " ".join([other["text"], *words(0, 12)])}
        elif kind < 0.93:
            record = other | {"text": " ".join([*other["text"].split()[3:], *words(2, 5), f"edit{len(records)}"])}
        elif kind < 0.97:
            record = {"id": other["id"], "deleted": True}
        else:
            record = other
        records.append(record)
        live[record["id"]] = None if record.get("deleted") else record
    return records
