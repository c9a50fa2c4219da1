"""Finds the matches of a live document under `--match copy`.

The candidates are what the cosine search has found, and the latest documents with the same headline or opening. Each
list has a fixed length, so thousands of documents with one title, or over one notice, cost no more each than a few do.
"""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, fields, grown
from streamtfidf.compiled.jit import inlined, step
from streamtfidf.corpus.alerts.chains import (
    KINDS,
    Chains,
    catch_up_chains,
    first_link,
    fitted_chains,
    link_documents,
    new_chains,
    previous_live,
    slot_of_link,
)
from streamtfidf.corpus.alerts.copy_rule import RULE, is_copy, mark, unmark
from streamtfidf.corpus.alerts.search import MATCH_LIMIT
from streamtfidf.corpus.live.store import Store
from streamtfidf.corpus.scoring import HIT, Query, cosine, may_match
from streamtfidf.settings import Settings

LATEST = 20  # candidates from each chain
UNKNOWN = -1.0  # the similarity of a candidate that has not been scored


class Copies(NamedTuple):
    rule: Fields
    chains: Chains
    hits: Array  # the candidates in order of slot, and then those of them that match
    new_marks: Array  # by term, and all zero between searches; see `copy_rule.py`
    old_marks: Array


def new_copies(settings: Settings) -> Copies:
    enabled = settings.match == "copy"
    rule = fields(RULE, enabled=enabled, threshold=settings.threshold, title_weight=settings.title_weight)
    hits = np.zeros(MATCH_LIMIT + 1 + KINDS * LATEST, HIT)
    return Copies(rule, new_chains(), hits, np.zeros(0, np.uint8), np.zeros(0, np.uint8))


def fitted_copies(copies: Copies, store: Store) -> Copies:
    """With room for all that the store has room for."""
    if not copies.rule.enabled:
        return copies
    chains = fitted_chains(copies.chains, store)
    if chains is copies.chains and len(copies.new_marks) >= len(store.terms):
        return copies
    marks = (grown(copies.new_marks, 0, len(store.terms)), grown(copies.old_marks, 0, len(store.terms)))
    return Copies(copies.rule, chains, copies.hits, *marks)


def caught_up_copies(copies: Copies, store: Store) -> Copies:
    copies = fitted_copies(copies, store)
    if copies.rule.enabled:
        catch_up_chains(copies.chains, store)
    return copies


@inlined
def apply_rule(copies: Copies, store: Store, query: Query, similar: Array) -> int:
    """Puts the open query's matches under the rule in use in `hits`, up to one more than the limit. Returns how many.

    The query may be any live document. `similar` holds what the cosine search has found for it.
    """
    for i in range(len(similar)):
        copies.hits[i] = similar[i]
    return _find_copies(copies, store, query, similar) if copies.rule.enabled else len(similar)


@step
def _find_copies(copies: Copies, store: Store, query: Query, similar: Array) -> int:
    link_documents(copies.chains, store)
    rule, hits, slot = copies.rule, copies.hits, query.state.slot
    candidates = _add_candidates(copies, store, query, len(similar))
    if not candidates:
        return 0
    mark(store, rule, slot, copies.new_marks)
    count = 0
    for hit in hits[:candidates]:
        # The cosine search has ruled out every other document, except those after the place where it stopped.
        if hit.similarity == UNKNOWN and len(similar) > MATCH_LIMIT and hit.slot > similar[MATCH_LIMIT].slot:
            hit.similarity = cosine(store, query, hit.slot)
        if is_copy(store, rule, slot, hit.slot, hit.similarity >= rule.threshold, copies.new_marks, copies.old_marks):
            if hit.similarity == UNKNOWN:
                hit.similarity = cosine(store, query, hit.slot)
            hits[count] = hit
            count += 1
            if count > MATCH_LIMIT:
                break
    unmark(store, slot, copies.new_marks)
    return count


@inlined
def _add_candidates(copies: Copies, store: Store, query: Query, count: int) -> int:
    """Adds those from the chains to the `count` that `hits` holds. Returns the new count."""
    for kind in range(KINDS):
        link = first_link(query.state.slot) + kind
        for _ in range(LATEST):
            link = previous_live(copies.chains, store, link)
            if not link:
                break
            if may_match(store, query.state, slot_of_link(link)):
                count = _insert(copies.hits, count, slot_of_link(link), store.documents[slot_of_link(link)].born)
    return count


@inlined
def _insert(hits: Array, count: int, slot: int, born: int) -> int:
    """Adds a candidate in its place, unless it is there already. Returns the new count."""
    place = count
    while place and hits[place - 1].slot > slot:
        place -= 1
    if place and hits[place - 1].slot == slot:
        return count
    for later in range(count, place, -1):
        hits[later] = hits[later - 1]
    hits[place].slot, hits[place].born, hits[place].similarity = slot, born, UNKNOWN
    return count + 1
