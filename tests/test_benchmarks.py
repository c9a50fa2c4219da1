"""The benchmarks' generator and report writer. Nothing here needs the `bench` extra."""

import gzip
import re
from itertools import islice

import pytest

from benchmarks import report, results
from benchmarks.__main__ import ROOT, command_of, main, parse
from benchmarks.inputs import Inputs, TooFewDocuments
from benchmarks.results import Figure, Median, Result, Table, Target
from benchmarks.sections import SECTIONS
from benchmarks.streams import STREAMS, as_html
from streamtfidf import Corpus

PAGE = "Before\n<!-- bench:{} -->\nstale\n<!-- /bench -->\nAfter\n"


def first(kind, count=400):
    return list(islice(STREAMS[kind](), count))


@pytest.mark.parametrize("kind", STREAMS)
def test_a_stream_is_the_same_for_one_seed_and_every_record_is_a_change(kind):
    documents = first(kind)
    assert documents == first(kind) != list(islice(STREAMS[kind](seed=2), 400))
    assert len(Corpus().add_many(documents)) == len(documents)


def test_the_alerts_in_news_are_its_planted_copies():
    documents = first("news", 1000)
    groups = {document["id"]: document["group"] for document in documents}
    duplicates = Corpus().add_many(documents).duplicates
    assert 20 < len(duplicates) < 80
    assert all(groups[result.id] == groups[result.duplicate_of] for result in duplicates)


@pytest.mark.parametrize("kind", ["storm", "template", "forms"])
def test_half_of_a_flood_is_alike(kind):
    assert 190 < len(Corpus().add_many(first(kind)).duplicates) < 230


def test_churn_edits_documents_and_never_runs_out_of_new_words():
    documents = first("churn")
    assert len({document["id"] for document in documents}) == 320
    assert len({document["text"].split()[-1] for document in documents}) == 400


def test_html_has_the_terms_of_its_text():
    text = first("news", 1)[0]["text"]
    assert len(as_html(text)) > len(text)
    assert Corpus().add("a", as_html(text)).vector == Corpus().add("a", text).vector


def test_a_file_stands_in_for_a_stream_and_must_be_long_enough(tmp_path):
    path = tmp_path / "mine.jsonl.gz"
    path.write_bytes(gzip.compress(b'{"id": 7, "text": "a"}\n\n{"text": "b"}\n'))
    inputs = Inputs(stand_ins={"news": path})
    assert [document["id"] for document in inputs.stream("news", 2)] == ["7", "3"]
    with pytest.raises(TooFewDocuments, match="mine has 2 documents"):
        list(inputs.stream("news", 3))


def test_the_recorded_command_has_file_names_and_no_paths(tmp_path):
    path = tmp_path / "a.jsonl"
    path.touch()
    arguments = parse([str(path), "--news", str(path), "--labelled", str(path), "--output", str(tmp_path)])
    assert command_of(arguments) == 'make bench ARGS="a.jsonl --labelled a.jsonl --news a.jsonl"'


def test_only_the_text_between_markers_is_rewritten():
    stored = {"scan": Result([Table("Rates", ["", "n", "x"], [["a|b", 12345, 0.5], ["c", None, 1234.5678]])])}
    page = report.rewritten(PAGE.format("scan"), stored)
    table = "Rates:\n\n|  | n | x |\n|---|--:|--:|\n| a\\|b | 12,345 | 0.500 |\n| c | – | 1,230 |"
    assert page == PAGE.format("scan").replace("stale", table)
    assert report.rewritten(page, stored) == page
    assert report.rewritten(page, {}) == PAGE.format("scan").replace("stale", report.NOT_RUN)


def test_targets_are_judged_before_rounding_and_in_their_own_direction():
    targets = [Target("a", 1.9999, "×", at_least=2), Target("b", 90.0, " ms", at_most=100), Target("c", -0.1, "", 0)]
    table = report.markdown(report.targets_table(targets))
    assert "1 of 3 targets are met" in table
    assert "| a | 2.00× | ≥ 2× | **missed** |\n| b | 90.0 ms | ≤ 100 ms | met |" in table


def test_a_block_gathers_stored_figures_from_every_section_with_their_spread(tmp_path):
    rate = Median.of([1.0, 2.2, 2.0]).rate(24_690)
    results.save(tmp_path, "run", Result([], figures=[Figure("expect", "Rate", rate, "/s"), Figure("other", "x", 1)]))
    results.save(tmp_path, "scan", Result([], figures=[Figure("expect", "Once", Median.of([0.25]), " s")]))
    page = report.rewritten(PAGE.format("expect"), results.load(tmp_path, ["run", "scan"]))
    assert "---|\n| Rate | 12,300/s±30% |\n| Once | 0.250 s |\n<!--" in page


def test_stored_results_reach_the_pages_with_their_command_and_machine(tmp_path):
    results.save(tmp_path, "recall", Result([Table("Mine", ["r"], [[0.25]])], [], "make bench", "An abacus"))
    assert main(["--report", "--output", str(tmp_path)]) == 0
    assert "| 0.250 |" in (tmp_path / "tuning.md").read_text("utf-8")
    assert "An abacus.\n\n```sh\nmake bench\n```" in (tmp_path / "performance.md").read_text("utf-8")


def test_each_block_of_the_docs_is_a_section_or_has_figures_and_no_figure_lacks_a_block():
    pages = "".join((ROOT / "docs" / page).read_text("utf-8") for page in report.PAGES)
    code = "".join(path.read_text("utf-8") for path in (ROOT / "benchmarks" / "sections").glob("*.py"))
    blocks = re.findall(r"<!-- bench:(\w+) -->", pages)
    assert len(blocks) == len(set(blocks))
    assert set(blocks) - {*SECTIONS, "conditions"} == set(re.findall(r'Figure\(\s*"(\w+)"', code))
