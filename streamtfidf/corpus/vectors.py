"""Vectors as they are published: cut to their heaviest terms, or with hashed indices in place of terms."""

import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.jit import allocating_kernel, kernel
from streamtfidf.compiled.strings import unpack
from streamtfidf.corpus.live.store import Store, new_store, tf
from streamtfidf.corpus.scoring import scale_for_publishing
from streamtfidf.text.batch import ADDED, ROW, Batch
from streamtfidf.text.weighting import Weighting

DIMENSIONS = 999_999_999  # hashed indices run from 1 to this


class Vectors(NamedTuple):
    """For each posting of a batch, a term's number or a hashed index, and a weight that is 0 if left out."""

    keys: Array
    weights: Array


def hashed_index(term: bytes) -> int:
    return zlib.crc32(term) % DIMENSIONS + 1


def published(batch: Batch, weights: Array, hashed: bool, max_terms: int) -> Vectors:
    vectors = Vectors(batch.postings["term"].astype(np.int64), weights.copy() if hashed or max_terms else weights)
    if hashed or max_terms:
        hashes = np.fromiter(map(hashed_index, unpack(batch.terms) if hashed else ()), np.int64)
        _select(batch.rows, hashes, max_terms, vectors)
    return vectors


def hashed_vector(vector: Mapping[str, float]) -> dict[str, list[Any]]:
    """One vector as `indices` and `values`, as `--vectors hashed` would publish it."""
    rows, size = np.zeros(1, ROW), len(vector)
    rows["effect"], rows["end"] = ADDED, size
    vectors = Vectors(np.arange(size), np.fromiter(vector.values(), float, size))
    _select(rows, np.fromiter(map(hashed_index, map(str.encode, vector)), np.int64, size), 0, vectors)
    listed = vectors.weights != 0
    return {"indices": vectors.keys[listed].tolist(), "values": vectors.weights[listed].tolist()}


@allocating_kernel
def _select(rows: Array, hashes: Array, max_terms: int, vectors: Vectors) -> None:
    """Keeps the heaviest terms. With `hashes`, indices are sorted, and the weights of terms that collide are added."""
    for row in rows:
        if row.effect != ADDED:
            continue
        keys, weights = vectors.keys[row.start : row.end], vectors.weights[row.start : row.end]
        if 0 < max_terms < len(weights):
            for place in np.argsort(-weights, kind="mergesort")[max_terms:]:
                weights[place] = 0
        if len(hashes):
            indices, unsorted = hashes[keys], weights.copy()
            for i, place in enumerate(np.argsort(indices.astype(np.float64), kind="mergesort")):
                keys[i], weights[i] = indices[place], unsorted[place]
                if i and keys[i] == keys[i - 1]:
                    weights[i], weights[i - 1] = weights[i] + weights[i - 1], 0


def weigh(weighting: Weighting, counts: Array, idfs: Array, offsets: Array) -> Array:
    """Weights under IDFs that stand still. Document i has the counts and IDFs from `offsets[i]` to `offsets[i + 1]`."""
    weights = np.array(idfs, np.float64)
    _weigh(new_store(weighting), np.ascontiguousarray(counts, np.uint32), np.array(offsets, np.int64), weights)
    return weights


@kernel
def _weigh(store: Store, counts: Array, offsets: Array, weights: Array) -> None:
    for i in range(len(offsets) - 1):
        mass, words = 0.0, 0
        for place in range(offsets[i], offsets[i + 1]):
            weights[place] *= tf(store, counts[place])
            mass, words = mass + weights[place] ** 2, words + counts[place]
        scale_for_publishing(store, weights[offsets[i] : offsets[i + 1]], mass, words)
