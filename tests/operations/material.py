"""The manual, and records in and out of topics."""

import json

from servers.programs import ROOT
from streamtfidf.broker.reader import Reader
from streamtfidf.broker.sender import send_messages
from streamtfidf.settings import Settings

MANUAL = (ROOT / "docs" / "operations.md").read_text()


def table_under(heading):
    """The rows of the manual's first table after this text, without its header or backquotes."""
    table = "|" + MANUAL.partition(heading)[2].partition("\n|")[2].partition("\n\n")[0]
    return [[cell.strip() for cell in line.replace("`", "").split("|")[1:-1]] for line in table.splitlines()[2:]]


def send(settings, *records, topic=None):
    """Each is a key, a value and perhaps headers. A dict is sent as JSON."""
    topic = topic or settings["input_topic"]
    messages = [
        (topic, key, json.dumps(value).encode() if isinstance(value, dict) else value, headers)
        for key, value, *headers in records
    ]
    assert send_messages(Settings.of(settings), messages, print, topic) == len(records)


def records_of(settings, topic):
    with Reader(Settings.of(settings), [settings[topic]]) as reader:
        return list(reader)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]
