"""`scan`, and `preview` of files."""

import json
import os
import pty
import subprocess
import sys
from itertools import count
from subprocess import PIPE
from types import SimpleNamespace

import pytest

from streamtfidf.cli import terminal
from tests.cli.driving import call, lines

SCAN = [sys.executable, "-m", "streamtfidf", "scan"]
FERRY = {"title": "Ferry halted", "text": "storm shuts quay"}
STREAM = lines(
    {"id": "a", **FERRY},
    {"id": "a", **FERRY},
    {"id": "b", **FERRY},
    {"id": "c", "text": "budget passed"},
    {"id": "c", "deleted": True},
)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_piped_it_prints_only_events():
    ran = call("scan", stdin=STREAM)
    outline = [f"{event['type']} {event['id']}" for event in ran.json]
    assert outline == ["vector a", "vector b", "duplicate b", "vector c", "deleted c"]
    assert ran.status == 0
    assert call("scan", "-", "--json", stdin=STREAM, terminal=True).out == ran.out


def test_on_a_terminal_it_reports_pairs_scores_and_shared_words():
    report = call("scan", stdin=STREAM, terminal=True).out.splitlines()
    assert report[:2] == ["b  Ferry halted", "  1.00  a  Ferry halted"]
    assert set(report[2].replace(",", "").split()) == {"shared:", "ferry", "halted", "storm", "shuts", "quay"}
    assert report[-1].startswith("1 duplicate at threshold 0.8 among 3 documents (1 deleted, 1 unchanged)")
    assert call("scan", "--report", stdin=STREAM).out.splitlines()[:-1] == report[:-1]


def test_progress_shows_on_a_terminal_only_and_is_wiped(tmp_path, monkeypatch):
    monkeypatch.setattr(terminal, "time", SimpleNamespace(monotonic=count().__next__))
    (tmp_path / "in.jsonl").write_bytes(STREAM)
    shown = call("scan", "in.jsonl", terminal=True).err
    assert "\r100%  5 documents" in shown and shown.endswith("1 duplicate\x1b[K\r\x1b[K")
    assert "\r" not in call("scan", "in.jsonl").err


@pytest.mark.parametrize("command", [["scan"], ["preview", "-"]])
def test_a_document_cannot_steer_the_terminal(command):
    title = "\x1b]0;x\x07 \x9b2J \u202eferry\r\nhalted"
    shown = call(*command, stdin=lines({"id": "\x1b[2J", "title": title}, {"id": "b", "title": title}), terminal=True)
    assert r"\x1b]0;x\x07 \x9b2J \u202eferry  halted" in shown.out
    assert shown.out.replace("\n", "").isprintable()


@pytest.mark.parametrize("command", [["scan"], ["preview", "-"]])
def test_json_on_a_terminal_cannot_steer_it_and_means_the_same(command):
    records = lines(*({"id": id, "title": "\x9b2J \u202eferry\u2028halted"} for id in "ab"))
    shown, piped = (call(*command, "--json", stdin=records, terminal=terminal) for terminal in (True, False))
    assert shown.out.replace("\n", "").isprintable() and "\x9b" in piped.out
    assert shown.json == [json.loads(line) for line in piped.out.split("\n") if line]


def test_a_terminal_that_lacks_a_character_still_gets_the_report():
    records = lines(*({"id": id, "title": "港口 shut"} for id in "ab"))
    assert call("scan", stdin=records, terminal=True, encoding="latin-1").out.startswith("b  ?? shut\n")


def test_a_bad_record_is_named_and_the_rest_goes_on(tmp_path):
    (tmp_path / "in.jsonl").write_bytes(lines({"id": "a", **FERRY}, {"id": "x", "story": "?"}, {"id": "b", **FERRY}))
    ran = call("scan", "in.jsonl")
    assert (ran.status, [event["id"] for event in ran.json]) == (1, ["a", "b", "b"])
    assert "in.jsonl:2: the record has no title or text field; it has: id, story" in ran.err
    assert "1 record refused; name the fields with --title-field and --text-field" in ran.err


def test_an_option_that_would_have_no_effect_says_so():
    assert "--timestamp-field" in call("scan", "--match-within", "1h", stdin=STREAM).err
    assert "--match-within" not in call("scan", "--match-within", "1h", stdin=STREAM + lines({"text": "", "ts": 0})).err
    assert "--json" in call("scan", "--related", 5, stdin=STREAM, terminal=True).err
    assert "--json" not in call("scan", "--related", 5, stdin=STREAM).err


def test_files_may_stand_on_both_sides_of_an_option(tmp_path):
    for name in "ab":
        (tmp_path / name).write_bytes(lines({"id": name, "text": name}))
    assert [event["id"] for event in call("scan", "a", "--window", 5, "b").json] == ["a", "b"]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["scan"], 2, "name a file, or pipe documents in"),
        (["scan", "absent.csv"], 1, "cannot read absent.csv: No such file or directory"),
        (["preview", "-n", 0, "-"], 2, "--limit must be at least 1"),
    ],
)
def test_a_mistake_gets_one_line(words, status, message):
    assert call(*words) == (status, "", f"streamtfidf: error: {message}\n")


def test_it_answers_a_pipe_as_lines_come_and_ends_quietly_when_its_reader_leaves():
    with subprocess.Popen(SCAN, stdin=PIPE, stdout=PIPE, stderr=PIPE, bufsize=0) as process:
        process.stdin.write(lines({"id": "a", **FERRY}))
        assert json.loads(process.stdout.readline())["id"] == "a"
        process.stdout.close()
        process.stdin.write(lines({"id": "b", **FERRY}))
        process.stdin.close()
        assert [line for line in process.stderr if b"compiling" not in line] == []
        assert process.wait() == 141


def test_a_real_terminal_gets_colours(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    screen, device = pty.openpty()
    with open(screen, "rb") as shown, open(device, "wb") as output:
        subprocess.run(SCAN, input=STREAM, stdout=output, check=True)
        assert shown.readline() == b"\x1b[36mb\x1b[0m  \x1b[1mFerry halted\x1b[0m\r\n"


def test_preview_shows_how_the_first_records_are_read(tmp_path):
    (tmp_path / "in.csv").write_text("Key;Summary;Created;Deleted\n7;Fog fog;30/Sep/21 17:20;\n8;;;true\n9;Rain;;\n")
    ran = call("preview", "in.csv", "-n", 2)
    assert ran.json == [
        {"source": "in.csv:2", "id": "7", "title": "Fog fog", "timestamp": "2021-09-30T17:20:00Z", "terms": {"fog": 6}},
        {"source": "in.csv:3", "id": "8", "deleted": True},
    ]
    assert ran.status == 0
    assert "  terms     1: fog×6\n" in call("preview", "in.csv", terminal=True).out


def test_preview_says_what_to_set():
    ran = call("preview", "-", stdin=lines({"story": "fog"}))
    assert ran.status == 1 and "it has: story" in ran.json[0]["error"] and "--text-field" in ran.json[0]["advice"]


def test_preview_says_when_there_is_nothing():
    assert call("preview", os.devnull) == (0, "", f"streamtfidf: there is no record in {os.devnull}\n")
