"""Whether a document makes its story surge.

A document is in a surge if it is one of `least` live documents of its story whose times lie within one span. It begins
the surge unless a live document within a span of it is in one already. Time is cut into periods of one span, and the
documents of each story and period are chained, so that no order of timestamps makes the search long.
"""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, fields, layout
from streamtfidf.compiled.jit import inlined, step
from streamtfidf.corpus.live.names import NONE
from streamtfidf.corpus.stories.keyed import Keyed, add_key, find_key, new_keyed
from streamtfidf.corpus.stories.neighbours import GONE
from streamtfidf.corpus.stories.roster import IN_SURGE, UNCOUNTED, Roster

RULE = layout(least="i8", span="i8")
PERIOD = layout(key="i8", latest="i4")  # a slot plus one, so that 0 means none


class Periods(NamedTuple):
    rule: Fields
    chains: Keyed  # by story and period
    previous: Array  # by slot, the previous slot in its chain, or NONE
    before: Array  # work space: the shortest gaps in time to earlier documents, in rising order
    after: Array  # and to later ones


def new_periods(least: int, span: int) -> Periods:
    rule = fields(RULE, least=least, span=span)
    return Periods(rule, new_keyed(PERIOD), np.zeros(0, np.int32), *np.zeros((2, least + 1), np.int64))


@inlined
def is_counted(periods: Periods, member: Fields) -> bool:
    return bool(periods.rule.least > 0 and member.story != NONE and member.surge_role != UNCOUNTED)


@inlined
def _key(periods: Periods, member: Fields, later: int) -> int:
    return int(np.int64(member.story) << 32 | (member.joined // periods.rule.span + later) & 0xFFFFFFFF)


@step
def chain(periods: Periods, member: Fields, slot: int) -> None:
    if is_counted(periods, member):
        period = periods.chains.records[add_key(periods.chains, _key(periods, member, 0))]
        periods.previous[slot], period.latest = period.latest - 1, slot + 1


@step
def unchain(periods: Periods, member: Fields, slot: int) -> None:
    """Undoes the latest `chain`."""
    if is_counted(periods, member):
        periods.chains.records[find_key(periods.chains, _key(periods, member, 0))].latest = periods.previous[slot] + 1


@step
def judge_surge(periods: Periods, roster: Roster, scores: Array, slot: int) -> int:
    """Sets the role of a document that was just chained. If it begins a surge, returns the count within a span of it.

    `scores` says which documents are live, as in `neighbours.py`.
    """
    member, rule, before, after = roster.members[slot], periods.rule, periods.before, periods.after
    if not is_counted(periods, member) or roster.stories.records[member.story].size < rule.least:
        return 0
    for i in range(1, len(before)):
        before[i] = after[i] = rule.span + 1
    count, begun = 0, False
    for later in (0, -1, 1):
        period = find_key(periods.chains, _key(periods, member, later))
        other = NONE if period == NONE else periods.chains.records[period].latest - 1
        while other != NONE:
            gap = roster.members[other].joined - member.joined
            if not scores[other] and abs(gap) <= rule.span:
                count, begun = count + 1, begun or roster.members[other].surge_role == IN_SURGE
                if begun and not later and count >= rule.least:  # One period is within one span.
                    member.surge_role = IN_SURGE
                    return 0
                if other != slot:
                    _keep_shortest(after if gap > 0 else before, abs(gap))
            other = _previous_not_gone(periods.previous, scores, other)
    for earlier in range(rule.least):
        if before[earlier] + after[rule.least - 1 - earlier] <= rule.span:
            member.surge_role = IN_SURGE
            return 0 if begun else count
    return 0


@inlined
def _keep_shortest(gaps: Array, gap: int) -> None:
    """The first gap is always 0, for the document itself, and the last place is spare."""
    place = len(gaps) - 1
    while gaps[place - 1] > gap:
        gaps[place] = gaps[place - 1]
        place -= 1
    gaps[place] = gap


@inlined
def _previous_not_gone(previous: Array, scores: Array, slot: int) -> int:
    while previous[slot] != NONE and scores[previous[slot]] == GONE:
        previous[slot] = previous[previous[slot]]
    return int(previous[slot])
