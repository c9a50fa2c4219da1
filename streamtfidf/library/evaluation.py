"""Scores the engine's answers against labels: documents of one group are duplicates of each other."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamtfidf.corpus.engine import Answers, Engine
from streamtfidf.library.results import Answered, Result
from streamtfidf.settings import Settings
from streamtfidf.text.batch import ADDED

RANKS = (1, 5, 10)
THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


class Alerts(NamedTuple):
    threshold: float
    alerts: int
    labelled: int  # those with a document of their own group among their ten best matches


class Member(NamedTuple):
    id: str
    group: str
    born: int  # the seq at which its id first arrived


class Evaluation:
    """Give `score` everything that `engine` answers, in order. Each version of an edited document is scored.

    A query is a document with an earlier live document of its group. It is a hit at k if one of those is among the k
    most similar on arrival. One that `scope` or `match_within` cuts off from its group is a miss.
    """

    def __init__(self, settings: Settings) -> None:
        self.engine = Engine(replace(settings, related=max(RANKS)))
        self.documents = self.labelled = self.queries = 0
        self.hits = dict.fromkeys(RANKS, 0)
        self._best: list[float] = []  # for each document, its highest similarity
        self._best_in_group: list[float] = []
        self._live: dict[int, Member] = {}  # by seq
        self._groups: defaultdict[str, dict[str, int]] = defaultdict(dict)  # live ids, with `born`, by group

    def score(self, answers: Answers, groups: Sequence[str]) -> None:
        """`groups` has a label for each row, which is empty where there is none."""
        rows, answered = answers.batch.rows, Answered(answers, self.engine.settings)
        if self.engine.settings.max_age:  # what aged out before this batch has no row in it
            kept = np.concatenate([self.engine.live_seqs(), rows["removes"]])
            for seq in np.setdiff1d(list(self._live), kept).tolist():
                self._leave(seq)
        for row, (effect, seq, removes) in enumerate(rows[["effect", "seq", "removes"]].tolist()):
            left = self._leave(removes)
            if effect == ADDED:
                result = Result(answered, row)
                member = Member(result.id, groups[row], left.born if left and left.id == result.id else seq)
                self._score(result, member)
                self._live[seq] = member
                if member.group:
                    self._groups[member.group][member.id] = member.born

    def alerts(self) -> list[Alerts]:
        """What each usual threshold, and the one that is set, would have raised."""
        best, in_group = np.array(self._best), np.array(self._best_in_group)
        thresholds = sorted({*THRESHOLDS, self.engine.settings.threshold})
        return [Alerts(t, int(np.sum(best >= t)), int(np.sum(in_group >= t))) for t in thresholds]

    def _score(self, result: Result, member: Member) -> None:
        # Equal documents whose weights are all zero match, though no weighted term relates them.
        ranked = result.related or result.matches
        self.documents += 1
        self.labelled += bool(member.group)
        if ranked:
            self._best.append(ranked[0].similarity)
        group = self._groups.get(member.group, {})
        if not any(born < member.born for born in group.values()):
            return
        self.queries += 1
        place = next((place for place, match in enumerate(ranked[: max(RANKS)]) if match.id in group), None)
        if place is not None:
            self._best_in_group.append(ranked[place].similarity)
            for k in RANKS:
                self.hits[k] += place < k

    def _leave(self, seq: int) -> Member | None:
        member = self._live.pop(seq, None)
        if member and member.group:
            del self._groups[member.group][member.id]
            if not self._groups[member.group]:
                del self._groups[member.group]
        return member
