import json
import sys

import pytest
from kafka import TopicPartition

from servers.service import command, variables
from streamtfidf.cli.entry import main
from tests.operations.material import json_lines, records_of, send

MENDED = ("--text-field", "prose,text")


def verdicts(done):
    return [(line["verdict"], line.get("sent", line.get("would_send"))) for line in json_lines(done.stdout)]


def plant(settings, offset, key, value, **facts):
    """A letter about the first partition, as a worker writes one."""
    facts = {
        "topic": settings["input_topic"],
        "partition": 0,
        "offset": offset,
        "reason": "bad_id",
        "error": "",
        **facts,
    }
    headers = [(f"streamtfidf.{name}", str(fact).encode()) for name, fact in facts.items()]
    send(settings, (key, value, *headers), topic=settings["dlq_topic"])


def test_letters_are_listed_and_only_the_safe_ones_are_sent_once(plain, kafka_server, start):
    plain["partitions"] = 1
    kafka_server.create_topic(plain["dlq_topic"], configs={"max.message.bytes": "5000"})
    send(
        plain,
        (b"safe", {"prose": "kept"}, ("trace", b"\xff1")),
        (None, {"id": "edited", "prose": "old"}),
        (b"deleted", {"prose": "old"}),
        (b"huge", {"prose": "long " * 2000}),
        (b"broken", b"\xff{"),
        (b"another key", {"id": "edited", "text": "new"}),
        (b"deleted", None),
    )
    worker = start(plain)
    worker.has_counted(7)
    assert worker.stop() == 0

    listed = json_lines(command(plain, "dlq").stdout)
    assert [letter["source"] for letter in listed] == [f"{plain['input_topic']}:0:{offset}" for offset in range(5)]
    assert (listed[0]["key"], listed[0]["headers"]) == ("safe", [{"name": "trace", "value_base64": "/zE="}])
    assert (listed[3]["omitted"], listed[4]["value_base64"]) == (True, "/3s=")
    for choice in (
        ["--reason", "undecodable", "--since", "1h"],
        ["--key", "broken"],
        ["--source", listed[4]["source"]],
    ):
        assert json_lines(command(plain, "dlq", *choice).stdout) == listed[4:]
    assert command(plain, "dlq", "--since", "1ms").stdout == ""

    rest = [("superseded", False), ("superseded", False), ("still_refused", False)]
    expected = [("omitted", False), ("safe", True), *rest]
    assert verdicts(command(plain, "dlq", "--resend", "--dry-run", *MENDED)) == expected
    assert len(records_of(plain, "input_topic")) == 7
    assert verdicts(command(plain, "dlq", "--resend", *MENDED)) == expected
    again = command(plain, "dlq", "--resend", *MENDED)
    assert (again.returncode, verdicts(again)) == (1, [("omitted", False), ("already_sent", False), *rest])

    original, *_, resent = records = records_of(plain, "input_topic")
    assert (len(records), resent.key, resent.value) == (8, original.key, original.value)
    assert resent.headers == [*original.headers, ("streamtfidf.resent", listed[0]["source"].encode())]
    start(plain, "run", *MENDED).has_counted(1)
    assert json.loads(records_of(plain, "output_topic")[-1].value)["keywords"] == ["kept"]


def test_a_later_version_in_another_partition_counts(plain, kafka_server):
    plain["partitions"] = 2
    old = {"id": "a", "text": "old"}
    send(plain, (b"a", old))
    send(plain, (b"d", {"id": "a", "text": "new"}))
    assert {(record.key, record.partition) for record in records_of(plain, "input_topic")} == {(b"a", 0), (b"d", 1)}
    plant(plain, 0, b"a", old)
    done = command(plain, "dlq", "--resend")
    assert (done.returncode, verdicts(done)) == (0, [("superseded", False)])


def test_a_later_document_of_another_scope_does_not_count(plain):
    plain["partitions"] = 1
    old = {"id": "a", "org": "acme", "text": "old"}
    send(plain, (b"a", old), (b"a", old | {"org": "globex"}))
    plant(plain, 0, b"a", old)
    assert verdicts(command(plain, "dlq", "--resend", "--dry-run", "--scope", "org")) == [("safe", True)]


def test_a_letter_goes_back_to_its_own_partition(plain, kafka_server):
    plain["partitions"] = 2
    send(plain, (b"a", {"text": "first"}), (b"d", {"text": "second"}))
    plant(plain, 5, b"d", {"text": "from a producer that places keys differently"})
    assert verdicts(command(plain, "dlq", "--resend", "--force"))[0][1]
    placed = sorted((record.key, record.partition) for record in records_of(plain, "input_topic"))
    assert placed == [(b"a", 0), (b"d", 0), (b"d", 1)]


def test_force_sends_what_cannot_be_checked_once_and_never_an_omitted_body(plain, kafka_server):
    plain["partitions"] = 1
    send(plain, (b"a", {"text": "old"}))
    with kafka_server.admin() as admin:
        admin.delete_records({TopicPartition(plain["input_topic"], 0): 1})
    plant(plain, 0, b"a", {"text": "old"})
    plant(plain, 0, b"a", {"text": "old"})
    plant(plain, 7, b"b", None, omitted="too large")
    plant(plain, 8, b"c", {"text": "stray"}, topic="elsewhere")
    send(plain, (b"d", b"not a letter"), topic=plain["dlq_topic"])
    never = [("omitted", False), ("other_topic", False)]
    assert verdicts(command(plain, "dlq", "--resend")) == [*never, ("source_gone", False)]
    forced = command(plain, "dlq", "--resend", "--force")
    assert verdicts(forced) == [*never, ("source_gone", True)]
    assert "left out 1 record" in forced.stderr
    assert [record.key for record in records_of(plain, "input_topic")] == [b"a"]


def test_the_table_cannot_steer_a_terminal(plain, monkeypatch, capsys):
    plant(plain, 0, b"\x1b[2J", b"", error="\x1b]0;title\x07", reason="\x1b[1A")
    for name, value in (variables(plain) | {"NO_COLOR": "1"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setattr("streamtfidf.cli.entry.set_up_logging", lambda *_: None)
    assert main(["dlq"]) == 0
    shown = capsys.readouterr().out
    assert r"\x1b[2J" in shown and "\x1b" not in shown


@pytest.mark.parametrize("arguments", [["--force"], ["--reason", "x"], ["--since", "2"], ["--source", "0:1"]])
def test_a_wrong_option_is_named(arguments, plain):
    done = command(plain, "dlq", *arguments)
    assert done.returncode == 2 and arguments[0] in done.stderr
