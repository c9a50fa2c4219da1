"""Weights for many documents at once, under IDFs that stand still."""

import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.text.weighting import Weighting


def weigh(weighting: Weighting, counts: Array, idfs: Array, offsets: Array) -> Array:
    """Document i has the counts and IDFs from `offsets[i]` to `offsets[i + 1]`."""
    weights = counts.astype(np.float64)
    if weighting.sublinear:
        weights = np.log(weights, out=weights) + 1
    weights *= idfs
    sizes = np.diff(offsets)
    if len(weights) and (weighting.unit_length or weighting.per_word):
        totals = np.add.reduceat(weights**2 if weighting.unit_length else counts, offsets[:-1][sizes > 0])
        scales = np.sqrt(totals) if weighting.unit_length else totals
        weights /= np.repeat(np.where(scales, scales, 1), sizes[sizes > 0])
    return weights
