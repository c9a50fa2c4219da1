import json
import random
from datetime import UTC, datetime, timedelta

import numba
import numpy as np
import pytest

from streamtfidf.compiled.json_text import WEIGHT_BYTES, put_time, put_weight
from streamtfidf.records.document import MAX_TIMESTAMP, MIN_TIMESTAMP


def written(step, values):
    call, out = numba.njit(lambda out, value: step(out, 0, value)), np.zeros(64, np.uint8)
    return [out[: call(out, value)].tobytes() for value in values]


def test_weights_have_seven_significant_digits():
    rng = random.Random(0)
    edges = [10.0**power * factor for power in range(-15, 12) for factor in (1 - 1e-9, 1 - 7e-8, 1, 1 + 1e-9)]
    weights = edges + [10 ** rng.uniform(-15, 11) for _ in range(5000)]
    texts = written(put_weight, weights)
    assert list(map(json.loads, texts)) == pytest.approx(weights, rel=5.1e-7, abs=0)
    assert all(type(json.loads(text)) is float and len(text) <= WEIGHT_BYTES for text in texts)


def test_times_are_iso_8601():
    rng = random.Random(0)
    times = [MIN_TIMESTAMP, MAX_TIMESTAMP, 0, -1, 951_782_400_000, 4_107_542_400_000]
    times += [rng.randint(MIN_TIMESTAMP, MAX_TIMESTAMP) for _ in range(5000)]
    expected = [datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=time) for time in times]
    assert [datetime.fromisoformat(json.loads(text)) for text in written(put_time, times)] == expected
