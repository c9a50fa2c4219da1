"""What the corpus says about each row of a batch, at the moment that row arrives."""

from typing import NamedTuple

from streamtfidf.compiled.arrays import Array, Fields, layout
from streamtfidf.compiled.jit import inlined, kernel, step
from streamtfidf.compiled.json_text import ESCAPED_BYTES, close, put, put_decimal, put_string, put_term, put_time
from streamtfidf.corpus.alerts.index import Index, catch_up
from streamtfidf.corpus.alerts.search import MATCH_LIMIT, Search, find_matches
from streamtfidf.corpus.live.store import Store, apply_row, entries_of, term_of
from streamtfidf.corpus.nearest.search import Ranking, find_best
from streamtfidf.corpus.scoring import (
    Query,
    close_query,
    contributions,
    heaviest,
    keep_best,
    limit_time,
    open_query,
)
from streamtfidf.text.batch import ADDED, NO_TIME, Batch

TOP_TERMS = 5
INDEX_FULL, TEXT_FULL, UNRELATED = 1, 2, 3
ANSWER = layout(
    documents="i8",  # N
    match_count="i8",
    truncated="?",
    # Where its pieces of JSON start in `text`. Each ends where the next starts, and may be empty.
    duplicate_of="i8",
    matches="i8",
    related="i8",
    end="i8",
)
PROGRESS = layout(row="i8", text="i8", max_matches="i8", within="i8", relates="?")


class Answers(NamedTuple):
    """Complete in itself, so it outlives any change to the corpus."""

    batch: Batch
    rows: Array
    weights: Array  # one for each posting of the batch
    text: Array


class Workspace(NamedTuple):
    progress: Fields
    query: Query
    hits: Array
    products: Array
    top: Array


@kernel
def answer_rows(store: Store, index: Index, search: Search, work: Workspace, numbers: Array, answers: Answers) -> int:
    """Applies and answers rows from `progress.row` on. Returns 0, or what must be seen to before the next call."""
    batch, progress, query = answers.batch, work.progress, work.query
    for i in range(progress.row, len(batch.rows)):
        row, answer, progress.row = batch.rows[i], answers.rows[i], i
        apply_row(store, batch, numbers, row)
        if row.effect != ADDED:
            continue
        if not catch_up(index, store):
            return INDEX_FULL
        _open_newest(store, work, numbers, answers, i)
        answer.documents = store.state.live
        answer.duplicate_of = answer.matches = progress.text
        found = find_matches(search, index, store, query)
        end = _put_alert(store, work, search.found[:found], answers, i) if found else progress.text
        close_query(store, query)
        if end < 0:
            return TEXT_FULL
        answer.related = answer.end = progress.text = end
        if progress.relates:
            return UNRELATED
    return 0


@kernel
def relate_row(store: Store, ranking: Ranking, work: Workspace, numbers: Array, answers: Answers, k: int) -> int:
    """Adds `related` to the row just answered, and moves past it. Returns 0 or `TEXT_FULL`."""
    i = work.progress.row
    _open_newest(store, work, numbers, answers, i)
    hits = work.hits[: find_best(ranking, store, work.query, work.hits[:k])]
    end = put_hits(store, work, hits, answers.batch.rows[i].term_bytes, answers.text, work.progress.text)
    close_query(store, work.query)
    if end < 0:
        return TEXT_FULL
    answers.rows[i].end = work.progress.text = end
    work.progress.row = i + 1
    return 0


@inlined
def _open_newest(store: Store, work: Workspace, numbers: Array, answers: Answers, i: int) -> None:
    row, facts = answers.batch.rows[i], work.query.facts
    open_query(store, work.query, answers.batch.postings[row.start : row.end], numbers, answers.weights[row.start :])
    facts.slot = store.state.slots - 1
    facts.born, facts.scope = row.born, store.documents[facts.slot].scope
    limit_time(facts, row.time, work.progress.within)


@step
def _put_alert(store: Store, work: Workspace, found: Array, answers: Answers, i: int) -> int:
    answer, at, hits = answers.rows[i], work.progress.text, work.hits
    answer.truncated, answer.match_count = len(found) > MATCH_LIMIT, min(len(found), MATCH_LIMIT)
    count, first = 0, found[0]
    for hit in found[:MATCH_LIMIT]:
        count = keep_best(hits[: work.progress.max_matches], count, hit.slot, hit.born, hit.similarity)
        if hit.born < first.born:
            first = hit
    if first.similarity < hits[count - 1].similarity:  # on a tie the first arrived is listed already
        hits[count] = first
        count += 1
    if at + _most_bytes(store, first.slot) > len(answers.text):
        return -1
    answer.matches = put_string(answers.text, at, store.names.data, store.names.offsets, store.documents[first.slot].id)
    return put_hits(store, work, hits[:count], answers.batch.rows[i].term_bytes, answers.text, answer.matches)


@step
def _most_bytes(store: Store, slot: int) -> int:
    """Of a match in JSON, apart from the shared terms themselves."""
    document, names, titles = store.documents[slot], store.names.offsets, store.titles.offsets
    labels = names[document.id + 1] - names[document.id] + names[document.scope + 1] - names[document.scope]
    return int(ESCAPED_BYTES * (labels + titles[slot + 1] - titles[slot]) + 200)


@step
def put_hits(store: Store, work: Workspace, hits: Array, term_bytes: int, out: Array, at: int) -> int:
    """Writes the open query's hits as a JSON list of matches. Returns its end, or -1 if `out` is too small."""
    room = len(out) - at - 32
    for hit in hits:
        room -= _most_bytes(store, hit.slot) + term_bytes
    if room < 0:
        return -1
    at = put(out, at, b"[")
    for hit in hits:
        document, names = store.documents[hit.slot], store.names
        at = put_string(out, put(out, at, b'{"id":'), names.data, names.offsets, document.id)
        at = put_string(out, put(out, at, b',"title":'), store.titles.data, store.titles.offsets, hit.slot)
        at = put_decimal(out, put(out, at, b',"similarity":'), int(hit.similarity * 1e9 + 0.5), 9)
        at = put(out, at, b',"shared_terms":[')
        products = work.products[: contributions(store, hit.slot, work.products)]
        for place in work.top[: heaviest(products, work.top)]:
            at = put(out, put_term(out, at, store.vocabulary, term_of(entries_of(store, hit.slot)[0][place])), b",")
        at = put_context(out, close(out, at, b"]"), document.time, names.data, names.offsets, document.scope)
        at = put(out, at, b"},")
    return close(out, at, b"]")


@step
def put_context(out: Array, at: int, time: int, data: Array, offsets: Array, scope: int) -> int:
    """`timestamp` and `scope`, where they are known."""
    if time != NO_TIME:
        at = put_time(out, put(out, at, b',"timestamp":'), time)
    if offsets[scope + 1] > offsets[scope]:
        at = put_string(out, put(out, at, b',"scope":'), data, offsets, scope)
    return at
