"""Errors whose message is for the user: one line that names the cause, with no secret and no document text."""


class StreamTfidfError(Exception):
    """The base of every error that this package raises on purpose."""


class SettingError(StreamTfidfError, ValueError):
    """A setting has a value that cannot be used."""


class BadRecord(StreamTfidfError, ValueError):
    """A record cannot become a document. `reason` is a key of `ADVICE`, so it is safe as a metric label."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class BadQuery(StreamTfidfError, ValueError):
    """A query cannot be answered as it was put."""


class UnknownDocument(StreamTfidfError, LookupError):
    """No live document has this id."""


class BadFile(StreamTfidfError, ValueError):
    """A file is not a saved corpus that this version can load."""


class NoSuchCorpus(StreamTfidfError):
    """No worker has started on this corpus."""


class SetupError(StreamTfidfError):
    """Kafka or Redis is set up in a way that waiting will not mend."""


class Unavailable(StreamTfidfError):
    """Kafka or Redis did not do what was asked, or the outcome is unknown. Trying again may work."""


# Every reason for which a record is refused, with the likely cure.
ADVICE = {
    "undecodable": "records must be UTF-8 JSON objects; see --format and --schema-registry-url",
    "no_text_field": "name the fields with --title-field and --text-field, or choose a --feed",
    "unread_field": "name the field with --title-field or --text-field, or pass none to that option",
    "bad_id": "name the id with --id-field",
    "bad_timestamp": "name a readable time with --timestamp-field",
    "no_scope": "check the field that --scope names",
    "text_unavailable": "have Debezium send whole rows (REPLICA IDENTITY FULL)",
    "ambiguous_delete": "send a delete with the document's id and scope",
    "over_limit": "shorten or split the documents",
    "event_too_large": "set --max-terms, or raise the output topic's max.message.bytes",
}
