"""The four weightings, as parameters of one formula.

IDF = max(0, scale * ln((N + a) / (df + b)) + c), and TF is the count or 1 + ln(count).
"""

import math
from typing import NamedTuple


class Weighting(NamedTuple):
    scale: float
    a: int
    b: int
    c: float
    sublinear: bool
    unit_length: bool  # published vectors are scaled to length 1
    per_word: bool  # or divided by the number of terms in the document


class Weight(NamedTuple):
    df: int
    idf: float | None  # None where the formula is undefined


WEIGHTINGS = {
    "sublinear": Weighting(1.0, 1, 1, 1.0, sublinear=True, unit_length=True, per_word=False),
    "sklearn": Weighting(1.0, 1, 1, 1.0, sublinear=False, unit_length=True, per_word=False),
    "classic": Weighting(1.0, 0, 0, 0.0, sublinear=False, unit_length=False, per_word=True),
    "log2": Weighting(1 / math.log(2), 0, 1, 0.0, sublinear=False, unit_length=False, per_word=False),
}


def idf(weighting: Weighting, documents: int, df: int) -> float | None:
    """None where the formula is undefined."""
    if not documents + weighting.a or not df + weighting.b:
        return None
    return idf_of_logs(weighting, math.log(documents + weighting.a), math.log(df + weighting.b))


def idf_of_logs(weighting: Weighting, log_documents: float, log_df: float) -> float:
    """From ln(N + a) and ln(df + b). The engine compiles this same function."""
    return max(0.0, weighting.scale * (log_documents - log_df) + weighting.c)
