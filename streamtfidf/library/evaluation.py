"""Scores the engine's answers against labels: documents of one group are duplicates of each other."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamtfidf.corpus.engine import Answers, Engine
from streamtfidf.library.results import Answered, Result
from streamtfidf.records.match import Match
from streamtfidf.settings import Settings
from streamtfidf.text.batch import ADDED, ID, SCOPE

RANKS = (1, 5, 10)
THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
Name = tuple[str, str | None]  # an id and its scope


class Alerts(NamedTuple):
    threshold: float
    alerts: int
    labelled: int  # those with a document of their own group among their ten best matches


class BCubed(NamedTuple):
    """Averages over the labelled documents."""

    precision: float  # the share of a document's story that has its group, leaving out unlabelled documents
    recall: float  # the share of its group that is in its story
    f1: float


class Member(NamedTuple):
    name: Name
    group: str
    born: int  # the seq at which its id first arrived


class Evaluation:
    """Give `score` everything that `engine` answers, in order. Each version of an edited document is scored.

    A query is a document with an earlier live document of its group. It is a hit at k if one of those is among its
    first k related documents on arrival. One that `scope` or `match_within` cuts off from its group is a miss.
    """

    def __init__(self, settings: Settings) -> None:
        settings = replace(settings, related=0, max_matches=max(RANKS))
        self.engine = Engine(replace(settings, related=max(RANKS)))
        self.documents = self.labelled = self.queries = 0
        self.hits = dict.fromkeys(RANKS, 0)
        # What `--match copy` accepts does not follow from the cosine, so each other threshold has its own engine.
        settings = replace(settings, stories=False)
        self._others = [Engine(replace(settings, threshold=t)) for t in THRESHOLDS if t != settings.threshold]
        self._alerts: Counter[float] = Counter()  # by threshold
        self._labelled_alerts: Counter[float] = Counter()
        self._stories: dict[Name, tuple[str, int]] = {}  # the group and story of each labelled document
        self._live: dict[int, Member] = {}  # by seq
        self._groups: defaultdict[str, dict[Name, int]] = defaultdict(dict)  # live documents, with `born`, by group

    def score(self, answers: Answers, groups: Sequence[str]) -> None:
        """`groups` has a label for each row, which is empty where there is none."""
        rows, by_threshold = answers.batch.rows, {self.engine.settings.threshold: answers}
        for engine in self._others:
            batch = answers.batch.with_rows(rows.copy())
            by_threshold[engine.settings.threshold] = engine.process(batch, self.engine.ingested)
        self._alerts.update({t: int(np.count_nonzero(each.rows["match_count"])) for t, each in by_threshold.items()})
        answered = {t: Answered(each, self.engine.settings) for t, each in by_threshold.items()}
        if self.engine.settings.max_age:  # what aged out before this batch has no row in it
            kept = np.concatenate([self.engine.live_seqs(), rows["removes"]])
            for seq in np.setdiff1d(list(self._live), kept).tolist():
                self._leave(seq)
        for row, (effect, seq, born, removes) in enumerate(rows[["effect", "seq", "born", "removes"]].tolist()):
            self._leave(removes)
            if effect == ADDED:
                name = answers.batch.label(row, ID).decode(), answers.batch.label(row, SCOPE).decode() or None
                member = self._live[seq] = Member(name, groups[row], born)
                self._score(answered, row, member)
                if member.group:
                    self._groups[member.group][name] = born
                    self._stories[name] = member.group, int(rows["story"][row])

    def alerts(self) -> list[Alerts]:
        """What each usual threshold, and the one that is set, would have raised."""
        thresholds = sorted({*THRESHOLDS, self.engine.settings.threshold})
        return [Alerts(t, self._alerts[t], self._labelled_alerts[t]) for t in thresholds]

    def b_cubed(self) -> BCubed:
        """How well stories agree with groups. An edited document counts once, by its last labelled version."""
        pairs = self._stories.values()
        both, groups, stories = Counter(pairs), Counter(g for g, _ in pairs), Counter(s for _, s in pairs)
        precision = sum(count**2 / stories[story] for (_, story), count in both.items()) / len(pairs)
        recall = sum(count**2 / groups[group] for (group, _), count in both.items()) / len(pairs)
        return BCubed(precision, recall, 2 * precision * recall / (precision + recall))

    def _score(self, answered: dict[float, Answered], row: int, member: Member) -> None:
        self.documents += 1
        self.labelled += bool(member.group)
        group = self._groups.get(member.group, {})
        if not any(born < member.born for born in group.values()):
            return
        self.queries += 1

        def has_duplicate(matches: list[Match]) -> bool:
            return any((match.id, match.scope) in group for match in matches)

        related = Result(answered[self.engine.settings.threshold], row).related
        for k in RANKS:
            self.hits[k] += has_duplicate(related[:k])
        for threshold, each in answered.items():
            self._labelled_alerts[threshold] += has_duplicate(Result(each, row).matches[: max(RANKS)])

    def _leave(self, seq: int) -> None:
        member = self._live.pop(seq, None)
        if member and member.group:
            del self._groups[member.group][member.name]
            if not self._groups[member.group]:
                del self._groups[member.group]
