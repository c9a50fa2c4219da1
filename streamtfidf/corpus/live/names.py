"""Finds a live document by its scope and id, by its id alone, or by the Kafka key that it arrived under.

Ids, scopes and keys are numbered in one table. So is a document's identity: its id, after its scope if it has one.
Only one live document has an identity, but many may share an id or a key. For those, a name keeps their number and the
XOR of their slots, which is the slot itself when there is only one.
"""

from typing import NamedTuple

from streamtfidf.compiled.arrays import PADDING, Array, Fields, copy_bytes, layout
from streamtfidf.compiled.jit import inlined, step
from streamtfidf.compiled.strings import Strings, Table, intern
from streamtfidf.records.document import MAX_ID_BYTES
from streamtfidf.text.batch import ID, KEY, SCOPE

NONE, SEVERAL = -1, -2  # in place of a slot
SEPARATOR = 0xFF  # between the scope and the id of an identity; UTF-8 never has this byte
SCRATCH_BYTES = 2 * MAX_ID_BYTES + 1 + PADDING
NAMES_PER_ROW = 4
NAME = layout(
    identified="i4",  # the slot of the document with this identity, plus one, so that 0 means none
    id_count="i4",
    id_slots="i4",
    key_count="i4",  # a document that arrived under no key has its id as its key
    key_slots="i4",
)


class Names(NamedTuple):
    table: Table
    holders: Array  # a `NAME` for each string of the table
    scratch: Array


@step
def name_document(names: Names, labels: Strings, first: int, document: Fields) -> None:
    """Sets a document's id, scope, identity and key, from the labels that start at `first`."""
    data, offsets = labels.data, labels.offsets[first:]
    document.id = document.identity = document.key = _number(names, data, offsets[ID], offsets[ID + 1])
    document.scope = _number(names, data, offsets[SCOPE], offsets[SCOPE + 1])
    if offsets[SCOPE + 1] > offsets[SCOPE]:
        at = copy_bytes(names.scratch, 0, data, offsets[SCOPE], offsets[SCOPE + 1])
        names.scratch[at] = SEPARATOR
        end = copy_bytes(names.scratch, at + 1, data, offsets[ID], offsets[ID + 1])
        document.identity = _number(names, names.scratch, 0, end)
    if offsets[KEY + 1] > offsets[KEY]:
        document.key = _number(names, data, offsets[KEY], offsets[KEY + 1])


@step
def _number(names: Names, data: Array, start: int, end: int) -> int:
    return intern(names.table, data, start, end)


@inlined
def enter(names: Names, document: Fields, slot: int) -> None:
    """Makes a named document live."""
    _count(names, document, slot, 1)


@inlined
def leave(names: Names, document: Fields, slot: int) -> None:
    """The reverse of `enter`."""
    _count(names, document, slot, -1)


@step
def _count(names: Names, document: Fields, slot: int, change: int) -> None:
    by_id, by_key = names.holders[document.id], names.holders[document.key]
    document.live = change > 0
    names.holders[document.identity].identified = slot + 1 if document.live else 0
    by_id.id_count, by_id.id_slots = by_id.id_count + change, by_id.id_slots ^ slot
    by_key.key_count, by_key.key_slots = by_key.key_count + change, by_key.key_slots ^ slot


def only_slot(count: int, slots: int) -> int:
    """The slot that a count and an XOR stand for, or `NONE` or `SEVERAL`."""
    return slots if count == 1 else SEVERAL if count else NONE
