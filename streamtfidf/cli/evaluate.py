"""`evaluate`."""

import argparse
import logging
from dataclasses import replace

from streamtfidf.cli.reading import Reading, counted
from streamtfidf.cli.scanning import scanned
from streamtfidf.cli.terminal import print_json, print_table, wants_json
from streamtfidf.errors import SettingError
from streamtfidf.library.evaluation import Evaluation
from streamtfidf.records.document import Document
from streamtfidf.settings import Settings

log = logging.getLogger(__name__)


def evaluate(settings: Settings, arguments: argparse.Namespace) -> int:
    field = arguments.group_field
    reading, evaluation = Reading(arguments.files, _keeping(settings, field)), Evaluation(settings)
    for documents, answers in scanned(reading, evaluation.engine):
        evaluation.score(answers, list(map(_group, documents)))
    status = reading.status()
    if not evaluation.documents:
        log.error("there is no document to evaluate")
        return 1
    if not evaluation.labelled:
        raise SettingError(
            f"no document has a value in {field!r}; name the field that is equal on duplicates with --group-field"
        )
    if not evaluation.queries:
        log.warning("recall is undefined: no document has an earlier live one with the same %r", field)
    _show(evaluation, arguments)
    return status


def _keeping(settings: Settings, field: str) -> Settings:
    """Settings under which the label is the one field that a document keeps."""
    try:
        keeping = replace(settings, keep=(field,), stories=False)  # so that the field may be called `story`
    except SettingError as error:
        raise SettingError(str(error).replace("--keep", "--group-field")) from None
    if len(keeping.keep) != 1:
        raise SettingError("--group-field must name one field")
    return keeping


def _group(document: Document) -> str:
    """As with ids, 7 and "7" are one."""
    [value] = document.kept.values() if document.kept else [None]
    return "" if value in (None, [], {}) else str(value)


def _show(evaluation: Evaluation, arguments: argparse.Namespace) -> None:
    queries, alerts = evaluation.queries, evaluation.alerts()
    recall = {k: hits / queries if queries else None for k, hits in evaluation.hits.items()}
    b_cubed = evaluation.b_cubed() if evaluation.engine.settings.stories else None
    if wants_json(arguments):
        counts = {"documents": evaluation.documents, "queries": queries}
        stories = {"stories": b_cubed._asdict()} if b_cubed else {}
        print_json({**counts, "recall": recall, "thresholds": [row._asdict() for row in alerts], **stories})
        return
    print(f"{counted(evaluation.documents, 'document')}, {queries:,} with an earlier duplicate\n")
    print_table(["top", "found", "recall"], [(k, evaluation.hits[k], share) for k, share in recall.items()])
    print()
    rows = [(f"{a.threshold:g}", a.alerts, a.labelled, a.labelled / a.alerts if a.alerts else None) for a in alerts]
    print_table(["threshold", "alerts", "labelled", "share"], rows)
    if b_cubed:
        print()
        print_table(["stories", "precision", "recall", "F1"], [("B-cubed", *b_cubed)])
